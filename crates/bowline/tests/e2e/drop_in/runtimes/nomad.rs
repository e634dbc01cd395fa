//! Nomad's bridge mode.

use std::fs;

use rustix::process::Signal;
use testkit::{Host, isolated, reference_plugins, wait_until};

use super::{install, prepare, wait_for_port, wait_for_teardown};
use crate::harness::story::network;
use crate::harness::{Outcome, nomad_command, shell_job, start_nomad};

fn cli(host: &Host, args: &[&str], input: &str) {
    Outcome::of(host, &mut nomad_command(host, args), input).succeeds();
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
        let _agent = start_nomad(host, "");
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
        let mut agent = start_nomad(host, "");
        run_web_server(host, "old", 8001);

        install(host, "plugins");
        run_web_server(host, "new", 8002);
        wait_for_port(host, 8001);
        let pids = host.sh("cat old.pids new.pids");

        // Nomad checks each network as it restores it, and destroys those that fail.
        let was_sent = watch_portmap(host);
        agent.signal(Signal::INT);
        agent.wait();
        let _agent = start_nomad(host, "");
        wait_until("both networks to pass CHECK", || was_sent("CHECK 0\nCHECK 0\n"));
        wait_for_port(host, 8001);
        wait_for_port(host, 8002);
        assert_eq!(host.sh("cat old.pids new.pids"), pids);

        cli(host, &["job", "stop", "-detach", "old", "new"], "");
        wait_for_teardown(host, "172.26.64");
    });
}
