//! What a `connect` block may say.

use testkit::isolated;

use super::{member, upstream};
use crate::harness::bowline;

#[test]
fn envoys_settings_are_warned_of_and_what_the_mesh_lacks_is_refused_by_name() {
    isolated(|host| {
        let validate = |job: &str| {
            host.write("job.nomad.hcl", job);
            bowline(host, &["job", "validate", "job.nomad.hcl"])
        };
        let with_proxy = |proxy: &str| member("web", "bridge", proxy);
        let beside = |text| with_proxy("").replace("connect {", &format!("connect {{\n{text}\n"));
        let image = beside("sidecar_task {\n config { image = \"envoy\" }\n}");
        validate(&image).succeeds().complains("`sidecar_task.config.image` has no effect");
        let config = with_proxy("config { protocol = \"http\" }");
        validate(&config).succeeds().complains("`proxy.config` has no effect");

        let looped = with_proxy(&upstream("api", 8080));
        validate(&looped).succeeds().complains("8080 is also the port of \"web\" itself");
        let check = "check {\n type = \"tcp\"\n port = \"connect-proxy-web\"\n interval = \"1s\"\n \
                     timeout = \"1s\"\n}\nconnect {";
        validate(&with_proxy("").replace("connect {", check)).succeeds().never_says("arning");

        let exposing = |fields: [&str; 2]| {
            let path =
                |it| format!("path {{\n path = \"/a\"\n listener_port = \"open\"\n {it}\n}}\n");
            let job = with_proxy(&format!("expose {{\n{}}}", fields.map(path).concat()));
            job.replace("\"bridge\"", "\"bridge\"\n port \"open\" {}")
        };
        let gateway = "service {\n connect {\n gateway {\n ingress {}\n}\n}\n}";
        let without_tasks = format!("job \"in\" {{\n group \"g\" {{\n {gateway}\n}}\n}}");
        for (job, complaint) in [
            (beside("native = true"), "`connect.native` is not supported"),
            (without_tasks, "`connect.gateway` is not supported"),
            (with_proxy("transparent_proxy {}"), "`transparent_proxy` is not supported"),
            (exposing(["", "protocol = \"http2\""]), "both HTTP/1 and HTTP/2"),
            (exposing(["", "local_path_port = 1"]), "cannot lead \"/a\" to two places"),
            (member("web", "host", ""), "a sidecar needs a network of the group's own"),
            (with_proxy(&(upstream("a", 1) + &upstream("b", 1))), "listen on 127.0.0.1:1"),
            (with_proxy(&upstream("a", 0)), "`local_bind_port` is 0"),
            (with_proxy(&upstream("${node.class}", 1)), "cannot name a service of the mesh"),
        ] {
            let refusal = validate(&job).exits(1).complains(complaint).complains("job.nomad.hcl:");
            assert_eq!(refusal.stderr.matches("Error: ").count(), 1, "{}", refusal.stderr);
        }
    });
}
