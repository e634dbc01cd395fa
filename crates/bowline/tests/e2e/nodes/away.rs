//! Machines that restart, are cut off and are lost.

use rustix::process::Signal;
use serde_json::json;
use testkit::{isolated, wait_until};

use super::{client, server, sleeper, system_job};
use crate::harness::cluster::Machine;
use crate::harness::shell_job;

impl Machine<'_> {
    /// The processes of the [`sleeper`] with this number.
    fn sleepers(&self, number: u8) -> Vec<String> {
        let found = self.sh(&format!("pgrep -fx 'sleep 600.{number}' || true"));
        found.lines().map(str::to_owned).collect()
    }
}

#[test]
fn after_a_partition_each_group_has_one_copy_where_its_policy_says() {
    isolated(|host| {
        let leader = server(host, "heartbeat_grace = \"1s\"");
        let first = client(host, 2);
        let block = |lines: &str| format!("disconnect {{\n{lines}\n}}");
        let groups = [
            ("plain", "service { name = \"plain\" }".to_owned()),
            ("original", block("lost_after = \"1h\"\nreconcile = \"keep_original\"")),
            ("replacement", "max_client_disconnect = \"1h\"".to_owned()),
            ("expired", block("lost_after = \"1s\"\nreplace = false")),
            ("single", block("replace = false")),
            ("fenced", block("stop_on_client_after = \"1s\"")),
        ];
        for (number, (id, group)) in (0..).zip(&groups) {
            leader.run_until(&shell_job(id, group, &sleeper(number)), "running");
        }
        leader.run_until(&system_job("system", &sleeper(6)), "running");
        wait_until("every task", || (0..7).all(|number| first.sleepers(number).len() == 1));
        let before: Vec<_> = (0..7).map(|number| first.sleepers(number)).collect();
        let second = client(host, 3);
        let [away, other] = [&first, &second].map(Machine::node_id);

        first.cut_off();
        leader.await_node(&away, "disconnected");
        for id in ["plain", "expired", "fenced"] {
            let [lost] = leader.wait_for(id, "lost");
            let [new] = leader.wait_for(id, "running");
            assert_eq!((&new.previous_allocation, &new.node_id), (&lost.id, &other));
        }
        for id in ["original", "replacement"] {
            leader.wait_for::<1>(id, "unknown");
            assert_eq!(leader.wait_for::<1>(id, "running")[0].node_id, other);
        }
        leader.cli(&["job", "status", "single"]).prints("g 0 0 0 0 0 0 1");
        wait_until("only the replacement to be listed", || {
            let listed = leader.get("/v1/service/plain");
            listed[0]["NodeID"] == other && listed.get(1).is_none()
        });
        wait_until("the fenced task to stop itself", || first.sleepers(5).is_empty());
        assert_eq!(first.sleepers(0), before[0]);

        first.reconnect();
        leader.await_node(&away, "ready");
        for (number, (id, _)) in (0..).zip(&groups) {
            let stays = ["original", "single"].contains(id);
            let expected = if stays { before[usize::from(number)].clone() } else { Vec::new() };
            wait_until(&format!("one copy of {id}"), || {
                first.sleepers(number) == expected
                    && second.sleepers(number).len() == usize::from(!stays)
            });
            let [kept] = leader.wait_for(id, "running");
            assert_eq!((kept.node_id == away, kept.next_allocation.as_str()), (stays, ""));
        }
        leader.wait_for::<2>("system", "running");
        assert_eq!((first.sleepers(6), leader.allocs("single").len()), (before[6].clone(), 1));
    });
}

#[test]
fn nothing_moves_while_a_server_or_a_client_restarts_and_edits_wait_for_the_node() {
    isolated(|host| {
        let mut leader = server(host, "heartbeat_grace = \"1h\"");
        let mut first = client(host, 2);
        let jobs = ["kept", "edited", "stopped"];
        let [kept, edited, _] = [0, 1, 2].map(|n| {
            leader.run_until(&shell_job(jobs[usize::from(n)], "", &sleeper(n)), "running")
        });
        leader.run_until(&system_job("system", &sleeper(3)), "running");
        let second = client(host, 3);
        leader.wait_for::<2>("system", "running");
        let (id, before) = (first.node_id(), first.sleepers(0));

        first.end(Signal::KILL);
        leader.end(Signal::KILL);
        leader.start_again();
        leader.cli(&["node", "status", &id]).prints("ready (out of touch, and in its grace)");
        leader
            .run(&shell_job("edited", "", &sleeper(4)))
            .exits(2)
            .prints("its node is out of touch");
        leader.cli(&["job", "stop", "-detach", "stopped"]).succeeds();
        leader.submit(&system_job("system", &sleeper(5)));
        wait_until("the other node's edit", || second.sleepers(5).len() == 1);
        assert!(second.sleepers(4).is_empty());

        first.start_again();
        wait_until("the node to catch up", || {
            [1, 2, 3, 4, 5].map(|number| first.sleepers(number).len()) == [0, 0, 0, 1, 1]
        });
        assert_eq!(leader.wait_for::<1>("edited", "running")[0].previous_allocation, edited.id);
        assert_eq!(leader.wait_for::<1>("kept", "running")[0].id, kept.id);
        assert_eq!((first.sleepers(0), before.len()), (before, 1));
        leader.cli(&["node", "status", &id]).never_says("heartbeat");

        // A purge does not wait for the grace.
        first.end(Signal::TERM);
        wait_until("the purge", || {
            leader.request("PUT", &format!("/v1/node/{id}/purge"), &[], "").status == 200
        });
        assert_eq!(leader.request("GET", &format!("/v1/node/{id}"), &[], "").status, 404);
        wait_until("the replacement", || second.sleepers(0).len() == 1);
        first.start_again();
        wait_until("the double to end", || first.sleepers(0).is_empty());
    });
}

#[test]
fn a_node_that_a_new_leader_never_hears_from_is_given_up_and_then_forgotten() {
    isolated(|host| {
        let times = "heartbeat_grace = \"1s\"\nfailover_heartbeat_ttl = \"2s\"\n\
                     node_gc_threshold = \"1s\"\njob_gc_interval = \"200ms\"";
        let mut leader = server(host, times);
        let mut first = client(host, 2);
        leader.run_until(&shell_job("web", "", &sleeper(0)), "running");
        leader.run_until(&system_job("system", &sleeper(1)), "running");
        leader.end(Signal::TERM);
        first.power_off();
        leader.start_again();
        wait_until("the node to be forgotten", || leader.get("/v1/nodes") == json!([]));
        assert_eq!(leader.wait_for::<1>("system", "lost")[0].desired_status, "stop");

        let second = client(host, 3);
        wait_until("both to run", || [0, 1].map(|n| second.sleepers(n).len()) == [1, 1]);
    });
}
