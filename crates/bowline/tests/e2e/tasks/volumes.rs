//! Host volumes.

use rustix::process::Signal;
use testkit::{Host, isolated};

use crate::harness::story::*;
use crate::harness::{Agent, NO_RETRY, batch_job};

/// For a `client` block: `path` is below the host's folder.
fn offer(host: &Host, name: &str, path: &str, read_only: bool) -> String {
    let path = host.dir().join(path);
    format!("host_volume {name:?} {{\n path = {path:?}\n read_only = {read_only}\n}}\n")
}

fn volume(name: &str, source: &str, read_only: bool) -> String {
    format!(
        "volume {name:?} {{\n type = \"host\"\n source = {source:?}\n read_only = {read_only}\n}}\n"
    )
}

fn mount(volume: &str, destination: &str, read_only: bool) -> String {
    format!(
        "volume_mount {{\n volume = {volume:?}\n destination = {destination:?}\n read_only = {read_only}\n}}\n"
    )
}

fn job(id: &str, volumes: &[String], mounts: &[String], script: &str) -> String {
    let job = batch_job(id, &format!("{NO_RETRY}\n{}", volumes.concat()), script);
    under_exec(&with_task(&job, &mounts.concat()))
}

#[test]
fn a_task_writes_to_a_volume_unless_anyone_says_read_only_and_the_files_outlive_it() {
    isolated(|host| {
        host.sh("mkdir -m 777 store; echo ahoy >motd; chmod 666 motd");
        let offers = offer(host, "store", "store", false) + &offer(host, "motd", "motd", true);
        let agent = Agent::start(host, &client(&offers));
        let volumes = [
            volume("rw", "store", false),
            volume("ro", "store", true),
            volume("motd", "motd", true),
        ];
        let mounts = [
            mount("motd", "/srv/data/motd", false),
            mount("rw", "/srv/data", false),
            mount("rw", "${NOMAD_ALLOC_DIR}/seen", true),
            mount("ro", "/lib/bowline-test", false),
        ];
        let script = "echo kept >/srv/data/f; cat /alloc/seen/f /lib/bowline-test/f /srv/data/motd
            for f in /alloc/seen/f /lib/bowline-test/f /srv/data/motd; do touch $f 2>&1 | grep -o Read-only; done";
        let work = agent.run_until(&job("work", &volumes, &mounts, script), "complete");
        assert_eq!(
            agent.logs(&work, "t", "stdout"),
            format!("kept\nkept\nahoy\n{}", "Read-only\n".repeat(3))
        );
        agent.cli(&["node", "status", "-self"]).prints("motd,store");

        agent.cli(&["job", "stop", "-purge", "work"]).succeeds();
        testkit::wait_until("its files to go", || {
            !host.dir().join("data/alloc").join(&work.id).exists()
        });
        assert_eq!(
            host.sh("cat store/f; test -e /lib/bowline-test || echo clean"),
            "kept\nclean\n"
        );
    });
}

#[test]
fn a_job_waits_for_its_volume_and_says_how_to_provide_it() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let work =
            job("work", &[volume("v", "store", false)], &[mount("v", "/v", false)], "cat /v/f");
        agent.assert_blocked(&work, "add a host_volume block");
        agent.end(Signal::TERM);
        host.write("store/f", "ahoy\n");
        host.write("agent/extra.hcl", client(&offer(host, "store", "store", false)));
        agent.start_again();
        let [work] = agent.wait_for("work", "complete");
        assert_eq!(agent.logs(&work, "t", "stdout"), "ahoy\n");
    });
}

#[test]
fn a_mount_that_cannot_be_made_names_its_cause_and_loses_no_file() {
    isolated(|host| {
        host.write("store/f", "precious\n");
        let offers = offer(host, "store", "store", false) + &offer(host, "gone", "gone", false);
        let agent = Agent::start(host, &client(&offers));
        let (store, gone) = ([volume("v", "store", false)], [volume("v", "gone", false)]);
        let at = |destination| mount("v", destination, false);

        let absent = agent.run_until(&job("absent", &gone, &[at("/v")], "true"), "failed");
        absent.assert_event("t", "cannot mount host_volume \"gone\"");
        let nested =
            agent.run_until(&job("nested", &store, &[at("/v"), at("/v/f")], "true"), "failed");
        nested.assert_event("t", "\"f\" is in the way");
        assert_eq!(host.sh("cat store/f"), "precious\n");

        let plain = job("bad", &store, &[at("/v")], "true");
        for (job, cause) in [
            (plain.replace("\"/v\"", "\"/v/../..\""), "may not hold"),
            (plain.replace("volume = \"v\"", "volume = \"w\""), "unknown volume \"w\""),
            (plain.replace("\"exec\"", "\"raw_exec\""), "cannot have a `volume_mount`"),
            (plain.replace("\"host\"", "\"csi\""), "Bowline has no CSI"),
        ] {
            agent.run(&job).exits(1).complains(cause).complains("job.nomad.hcl:");
        }
    });
}
