//! Files and archives from a web server.

use std::net::TcpStream;
use std::process::Command;

use rustix::process::Signal;
use testkit::{isolated, require, wait_until};

use super::*;
use crate::harness::story::under_exec;
use crate::harness::{Background, shell_job};

#[test]
fn a_downloaded_program_is_the_tasks_command() {
    isolated(|host| {
        let (agent, _site) = (Agent::start(host, ""), Site::start(host, 8000));
        host.write(
            "www/tool-linux",
            "#!/bin/sh\ncat /alloc/data/motd /secrets/motd; stat -c %U /local/* /alloc/data/*",
        );
        host.write("www/motd", "ahoy\n");
        let artifacts =
            artifact("/tool-${attr.kernel.name}", "mode = \"file\"\ndestination = \"/local/tool\"")
                + &artifact("/motd", "destination = \"${NOMAD_ALLOC_DIR}/data\"\nchown = true")
                + &artifact("/motd", "destination = \"secrets\"");
        let job = under_exec(&job("work", &artifacts, "")).replace("/bin/sh", "local/tool");
        assert_eq!(output(&agent, &job), "ahoy\nahoy\nroot\nnobody\n");
    });
}

#[test]
fn every_kind_of_archive_is_unpacked() {
    isolated(|host| {
        for (program, package) in
            [("zip", "zip"), ("xz", "xz-utils"), ("bzip2", "bzip2"), ("zstd", "zstd")]
        {
            require(program, package);
        }
        let (agent, _site) = (Agent::start(host, ""), Site::start(host, 8000));
        host.write("www/app-1/bin/run", "#!/bin/sh\necho ran\n");
        host.sh("cd www; chmod 4755 app-1/bin/run; ln -s bin/run app-1/link; zip -qry a.zip app-1
                 for kind in tar tgz tar.bz2 tar.xz tar.zst; do tar caf a.$kind app-1; done
                 cp a.tgz plain; echo one | zstd > note.zst; echo two | zstd >> note.zst");
        let kinds = ["zip", "tar", "tgz", "tar.bz2", "tar.xz", "tar.zst"];
        let each = kinds.map(|kind| {
            artifact(&format!("/a.{kind}//*"), &format!("destination = \"local/in/{kind}\""))
        });
        let artifacts = each.concat()
            + &artifact("/plain", "options { archive = \"tgz\" }")
            + &artifact("/a.tgz?archive=false", "")
            + &artifact("/note.zst", "destination = \".\"");
        let script = "cd local; for link in in/*/link; do $link; done; ls; cat ../note; stat -c %a app-1/bin/run";
        let expected = "ran\n".repeat(kinds.len()) + "a.tgz\napp-1\nin\none\ntwo\n755\n";
        assert_eq!(output(&agent, &job("work", &artifacts, script)), expected);
    });
}

#[test]
fn a_checksum_is_held_to() {
    isolated(|host| {
        let (agent, _site) = (Agent::start(host, ""), Site::start(host, 8000));
        host.write("www/motd", "ahoy\n");
        let digest = host.sh("cd www; sha512sum motd > sums; sha256sum motd | cut -c-64");
        let checked = |sum: &str| artifact("/motd", &format!("options {{ checksum = {sum:?} }}"));
        let good = checked(&format!("sha256:{}", digest.trim()))
            + &checked("file:http://127.0.0.1:8000/sums");
        assert_eq!(output(&agent, &job("good", &good, "cat local/motd")), "ahoy\n");

        let cause = format!("its checksum is sha256:{}", digest.trim());
        let folder = assert_fails(&agent, "bad", &checked(&"0".repeat(64)), &cause);
        assert_eq!(host.sh(&format!("find {} -type f", folder.display())), "");
    });
}

#[test]
fn headers_and_passwords_go_to_the_named_server_alone() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let (named, other) = (Site::start(host, 8000), Site::start(host, 8001));
        let source = "http://me:hunter2@127.0.0.1:8000/moved/8001/lost?key=hunter2";
        let artifacts = artifact(source, "headers { X-Job = \"${NOMAD_JOB_ID}\" }");
        assert_fails(
            &agent,
            "work",
            &artifacts,
            "http://127.0.0.1:8000/moved/8001/lost: the server answered 404",
        );

        let (first, second) = (named.requests().concat(), other.requests().concat());
        assert!(
            first.contains("x-job: work") && first.contains("Basic bWU6aHVudGVyMg=="),
            "{first}"
        );
        assert!(!second.contains("x-job") && !second.contains("Basic"), "{second}");
        assert!(!format!("{:?}", agent.end(Signal::TERM)).contains("hunter2"));
    });
}

#[test]
fn https_needs_a_trusted_certificate_or_insecure() {
    isolated(|host| {
        let openssl = require("openssl", "openssl");
        host.write("motd", "ahoy\n");
        host.sh("new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
                 $new -subj /CN=ca -keyout ca.key -out ca.pem 2>&1
                 $new -subj /CN=site -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
                     -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false 2>&1");
        let args = "s_server -quiet -WWW -accept 127.0.0.1:8443 -key key.pem -cert cert.pem";
        let _server = Background::start(
            host,
            Command::new(openssl).args(args.split(' ')).current_dir(host.dir()),
        );
        wait_until("the server to listen", || TcpStream::connect("127.0.0.1:8443").is_ok());
        let (agent, source) = (Agent::start(host, ""), "https://127.0.0.1:8443/motd");

        assert_fails(&agent, "strict", &artifact(source, ""), "or set `insecure`");
        let lax = job("lax", &artifact(source, "insecure = true"), "cat local/motd");
        assert_eq!(output(&agent, &lax), "ahoy\n");
        host.sh(
            "mount -t tmpfs none /etc/ssl/certs && cp ca.pem /etc/ssl/certs/ca-certificates.crt",
        );
        assert_eq!(
            output(&agent, &job("trusting", &artifact(source, ""), "cat local/motd")),
            "ahoy\n"
        );
    });
}

#[test]
fn a_failed_download_is_tried_again_and_a_finished_one_never_is() {
    isolated(|host| {
        let (mut agent, site) = (Agent::start(host, ""), Site::start(host, 8000));
        host.write("www/first", "1\n");
        let policy = "restart {\n attempts = 1000\n delay = \"50ms\"\n}";
        let job = shell_job("web", policy, "cat local/*; echo edited > local/first; sleep 0.1");
        let alloc = agent.run_until(
            &with_task(&job, &(artifact("/first", "") + &artifact("/second", ""))),
            "pending",
        );
        wait_until("a second try", || site.requests().len() > 2);
        host.write("second", "2\n");
        host.sh("mv second www");
        wait_until("a start", || agent.allocs("web")[0].event_types("t").contains(&"Started"));
        agent.wait_for_log(&alloc, "t", "1\n2\nedited\n2\n");

        let before = site.requests();
        agent.end(Signal::KILL);
        agent.start_again();
        let runs = |log: String| log.matches("edited").count();
        let so_far = runs(agent.logs(&alloc, "t", "stdout"));
        wait_until("another run", || runs(agent.logs(&alloc, "t", "stdout")) > so_far + 1);
        assert_eq!(site.requests(), before);
        assert_eq!(before.iter().filter(|it| it.starts_with("GET /first")).count(), 1);
    });
}
