//! Which networks a node advertises, and what a job is told of the others.

use testkit::{isolated, wait_until};

use super::*;

fn node(agent: &Agent) -> Value {
    let id = agent.get("/v1/nodes")[0]["ID"].clone();
    agent.get(&format!("/v1/node/{}", id.as_str().expect("an id")))
}

fn advertises_lan(agent: &Agent) -> bool {
    node(agent)["NodeResources"]["NodeNetworks"].to_string().contains("cni/lan")
}

#[test]
fn a_job_names_its_missing_plugin_and_places_itself_when_that_appears() {
    isolated(|host| {
        define(host, "1.0.0", json!([bridge("10.5.0.0/24"), {"type": "extra"}]));
        let agent = agent(host);
        let cni = host.dir().join("cni").display().to_string();
        let reason = format!(
            "cni/lan: {cni}/net.d/10-lan.conflist: plugin \"extra\" is not in {cni}/bin or \
             {cni}/more; install it as {cni}/bin/extra, or add its folder to cni_path"
        );
        agent.assert_blocked(&job("web", ""), &reason);
        assert!(!advertises_lan(&agent));

        install(host, "extra", "");
        agent.wait_for::<1>("web", "running");
        assert!(advertises_lan(&agent));
        let attributes = &node(&agent)["Attributes"];
        assert_eq!(attributes["plugins.cni.version.extra"], "v2.3.4");
        let built_in = format!("v{}", plugins::REFERENCE_VERSION);
        assert_eq!(attributes["plugins.cni.version.host-local"], built_in);
    });
}

#[test]
fn a_network_comes_and_goes_with_its_folder_and_its_allocations_stay() {
    isolated(|host| {
        let agent = agent(host);
        agent.assert_blocked(&job("web", ""), "cni/net.d has that \"name\"; add a .conflist there");
        define(host, "1.0.0", json!([bridge("10.5.0.0/24")]));
        let [web] = agent.wait_for("web", "running");

        fs::remove_dir_all(host.dir().join("cni")).unwrap();
        wait_until("the network to be withdrawn", || !advertises_lan(&agent));
        agent.settle("web");
        let [same] = agent.wait_for("web", "running");
        assert_eq!(same.id, web.id);
        define(host, "1.0.0", json!([bridge("10.5.0.0/24")]));
        wait_until("the network to be back", || advertises_lan(&agent));
    });
}

#[test]
fn each_other_obstacle_is_named() {
    isolated(|host| {
        install(host, "p", r#"STATUS) echo '{"code": 50, "msg": "daemon is down"}'; exit 1 ;;"#);
        let agent = agent(host);
        agent.submit(&job("web", ""));
        let is_told = |reason: &str| {
            wait_until(reason, || agent.cli(&["job", "status", "web"]).stdout.contains(reason));
        };
        for (version, reason) in [
            ("1.7.1", "cniVersion \"1.7.1\", and this runtime speaks 0.1.0, 0.2.0"),
            ("0.3.1", "cniVersion 0.3.1, and plugin \"p\" supports 0.4.0, 1.0.0, 1.1.0"),
            ("1.1.0", "plugin \"p\" is not ready: daemon is down"),
        ] {
            define(host, version, json!([{"type": "p"}]));
            is_told(reason);
        }
        host.sh(&format!("chmod -x {:?}", host.dir().join("cni/bin/p")));
        is_told("cni/bin/p is not executable");
        host.write("cni/net.d/10-lan.conflist", "{\"name\": \"lan\",}");
        is_told("10-lan.conflist: it is not valid JSON: trailing comma at line 1");
    });
}
