//! Nomad's bridge mode.

use std::fs;

use rustix::process::Signal;
use testkit::{HOST_IP, Host, isolated, nomad, reference_plugins, wait_until};

use super::{install, peer, prepare, wait_for_port, wait_for_teardown};
use crate::harness::story::network;
use crate::harness::{Background, Outcome, shell_job};

/// Without the update switch and the deny list, Nomad calls out to its makers and to clouds.
fn start(host: &Host) -> Background {
    let work = host.dir().display();
    let config = format!(
        r#"data_dir = "{work}/nomad"
        disable_update_check = true
        advertise {{
          http = "{HOST_IP}"
          rpc  = "{HOST_IP}"
          serf = "{HOST_IP}"
        }}
        server {{
          enabled          = true
          bootstrap_expect = 1
        }}
        client {{
          enabled           = true
          network_interface = "eth0"
          cni_path          = "{work}/plugins"
          cni_config_dir    = "{work}/cni"
          cpu_total_compute = 20000
          options = {{ "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean" }}
        }}
        consul {{
          auto_advertise   = false
          server_auto_join = false
          client_auto_join = false
        }}
        plugin "raw_exec" {{
          config {{ enabled = true }}
        }}"#
    );
    host.write("nomad.hcl", config);
    let agent = Background::start(host, &mut peer(host, &nomad(), ["agent", "-config=nomad.hcl"]));
    let nodes = "curl -s --noproxy '*' -m 5 http://127.0.0.1:4646/v1/nodes || true";
    wait_until("Nomad's node to be ready", || host.sh(nodes).contains(r#""Status":"ready""#));
    agent
}

fn cli(host: &Host, args: &[&str], input: &str) {
    Outcome::of(host, &mut peer(host, &nomad(), args), input).succeeds();
}

/// The task leaves its pid in the file `ID.pids`.
fn run_web_server(host: &Host, id: &str, port: u16) {
    let work = host.dir().display();
    let script = format!(
        "echo $$ >> {work}/{id}.pids
        exec {work}/rootfs/bin/busybox httpd -f -p 8080 -h {work}/rootfs/www"
    );
    let ports = format!("port \"http\" {{\n static = {port}\n to = 8080\n}}");
    cli(host, &["job", "run", "-detach", "-"], &shell_job(id, &network("bridge", &ports), &script));
    wait_for_port(host, port);
}

/// Notes each command that reaches the last plugin of Nomad's list, with its exit status.
fn watch_portmap(host: &Host) -> impl Fn(&str) -> bool {
    let (real, log) = (install(host, "unwatched").join("portmap"), host.write("portmap.log", ""));
    let (real, path) = (real.display(), log.display());
    let script = format!(
        "#!/bin/sh\n{real}\nstatus=$?\necho $CNI_COMMAND $status >> {path}\nexit $status\n"
    );
    host.write("watcher", script);
    host.sh("chmod +x watcher; mv watcher plugins/portmap");
    move |line| fs::read_to_string(&log).expect("the log").contains(line)
}

#[test]
fn nomad_runs_a_bridge_job() {
    isolated(|host| {
        prepare(host);
        install(host, "plugins");
        let _agent = start(host);
        run_web_server(host, "web", 8001);
        cli(host, &["job", "stop", "-detach", "web"], "");
        wait_for_teardown(host, "172.26.64");
    });
}

#[test]
fn nomads_allocations_outlive_a_swap_of_plugins_and_a_restart() {
    isolated(|host| {
        prepare(host);
        host.sh(&format!(
            "work=$PWD; mkdir plugins; cd {}
            cp loopback bridge host-local firewall portmap $work/plugins",
            reference_plugins().display()
        ));
        let mut agent = start(host);
        run_web_server(host, "old", 8001);

        install(host, "plugins");
        run_web_server(host, "new", 8002);
        wait_for_port(host, 8001);
        let pids = host.sh("cat old.pids new.pids");

        // Nomad checks each network as it restores it, and destroys those that fail.
        let was_sent = watch_portmap(host);
        agent.signal(Signal::INT);
        agent.wait();
        let _agent = start(host);
        wait_until("both networks to pass CHECK", || was_sent("CHECK 0\nCHECK 0\n"));
        wait_for_port(host, 8001);
        wait_for_port(host, 8002);
        assert_eq!(host.sh("cat old.pids new.pids"), pids);

        cli(host, &["job", "stop", "-detach", "old", "new"], "");
        wait_for_teardown(host, "172.26.64");
    });
}
