//! After a reboot, allocations come back by themselves.

use rustix::process::Signal;
use testkit::{Host, isolated, wait_until};

use super::machine::*;
use crate::harness::story::*;
use crate::harness::{Agent, Alloc, BRIDGE, NO_RETRY, batch_job, shell_job};

fn start_web(agent: &Agent) -> Alloc {
    let script = counted(agent.host, "cat /etc/hosts; exec sleep 600");
    let web =
        agent.run_until(&shell_job("web", &format!("{BRIDGE}\n{NO_RETRY}"), &script), "running");
    agent.wait_for_log(&web, "t", "localhost");
    web
}

/// The same allocation runs again, wired, with one lease and a `hosts` that tells the truth.
fn assert_back(agent: &Agent, before: &Alloc) {
    let [_, pid] = agent.runs("web");
    let web = testkit::eventually("the second start to be reported", || {
        let [web] = agent.wait_for("web", "running");
        (web.event_types("t").ends_with(&["Started"]) && web.event_types("t").len() > 3)
            .then_some(web)
    });
    assert_eq!((&web.id, web.port("http")), (&before.id, before.port("http")));
    assert_eq!((web.task_states["t"].restarts, agent.allocs("web").len()), (0, 1));
    assert_eq!(leaseholders(agent.host), [web.id.as_str()]);
    let hosts = agent.host.sh(&format!("cat /proc/{pid}/root/etc/hosts"));
    assert!(hosts.contains(&web.address().to_string()), "{hosts}");
    let _server = web.serve();
    assert_eq!(peer_asks(web.port("http")).label, web.id);
}

fn service_survives(host: &Host, outage: impl FnOnce(&Alloc)) {
    let mut agent = Agent::start(host, "");
    let web = start_web(&agent);
    agent.end(Signal::KILL);
    outage(&web);
    agent.start_again();
    assert_back(&agent, &web);
}

#[test]
fn a_service_with_no_restart_attempts_comes_back_after_a_shutdown() {
    isolated(|host| {
        service_survives(host, |_| {
            shut_down(host);
            clear_kernel(host);
            host.sh("rm -r /run/cni /run/netns/*-*");
            change_boot_id(host);
        });
    });
}

#[test]
fn its_own_old_lease_and_a_stale_namespace_file_are_no_obstacle() {
    isolated(|host| {
        service_survives(host, |_| {
            cut_power(host);
            clear_kernel(host);
            change_boot_id(host);
        });
    });
}

#[test]
fn an_unwired_namespace_and_a_stale_bridge_are_no_obstacle() {
    isolated(|host| {
        service_survives(host, |web| {
            cut_power(host);
            clear_kernel(host);
            host.sh(&format!("rm /run/netns/{0}; ip netns add {0}", web.id));
            host.sh("ip link add nomad type bridge");
            change_boot_id(host);
        });
    });
}

#[test]
fn with_the_same_boot_id_the_objects_tell_that_all_is_gone() {
    isolated(|host| {
        service_survives(host, |_| {
            cut_power(host);
            clear_kernel(host);
        });
    });
}

#[test]
fn finished_batch_work_is_not_done_again_and_work_that_was_cut_short_is() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let group = format!("{BRIDGE}\n{NO_RETRY}");
        for (round, outage) in [shut_down, cut_power].into_iter().enumerate() {
            let [done, failed, cut] = ["done", "failed", "cut"].map(|id| format!("{id}{round}"));
            host.sh("rm -f go; mkfifo go");
            let go = host.dir().join("go");
            let waits =
                |code| format!("while [ -p {} ]; do sleep 0.02; done; exit {code}", go.display());
            for (id, script) in [(&done, waits(0)), (&failed, waits(3)), (&cut, WAITS.into())] {
                agent.run_until(&batch_job(id, &group, &counted(host, &script)), "running");
            }
            let ([first], [second], [_]) =
                (agent.runs(&done), agent.runs(&failed), agent.runs(&cut));
            agent.end(Signal::KILL);
            host.sh("rm go");
            wait_until("two exits to be recorded", || {
                !is_alive(first)
                    && !is_alive(second)
                    && host.sh("find data/client -name exit | wc -l") == "2\n"
            });
            outage(host);
            clear_kernel(host);
            change_boot_id(host);

            agent.start_again();
            let ([_], [_]) = (agent.wait_for(&done, "complete"), agent.wait_for(&failed, "failed"));
            let ([_], [_], [_, _]) = (agent.runs(&done), agent.runs(&failed), agent.runs(&cut));
            assert_eq!(agent.allocs(&cut).len(), 1);
            agent.cli(&["job", "stop", &cut]).succeeds();
            wait_until("every lease to be freed", || leaseholders(host).is_empty());
        }
    });
}

#[test]
fn a_restart_delay_is_not_waited_out() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let group = format!("{BRIDGE}\nrestart {{\n attempts = 1\n delay = \"20m\"\n}}");
        agent.submit(&shell_job("web", &group, &counted(host, "exit 1")));
        wait_until("the delay to begin", || {
            let is_waiting =
                |web: &Alloc| web.task_states.get("t").is_some_and(|t| t.restarts == 1);
            agent.allocs("web").iter().any(is_waiting)
                && host.sh("ls data/client/allocations/* | grep run || true").is_empty()
        });
        agent.end(Signal::TERM);
        clear_kernel(host);
        change_boot_id(host);
        agent.start_again();
        let [_, _] = agent.runs("web");
    });
}

#[test]
fn a_namespace_that_lost_its_link_is_wired_before_the_task_starts() {
    isolated(|host| {
        service_survives(host, |web| {
            cut_power(host);
            host.sh(&format!("ip -n {} link delete eth0", web.id));
        });
    });
}

#[test]
fn an_allocation_waits_for_an_address_that_the_machine_has_not_got_yet() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let web = start_web(&agent);
        agent.end(Signal::TERM);
        shut_down(host);
        clear_kernel(host);
        change_boot_id(host);
        host.sh("ip address flush dev eth0; ip address flush dev eth1");

        agent.start_again();
        agent.process().wait_for_line("Waiting for the node to have 192.0.2.10");
        agent.settle("web");
        let [_] = agent.runs("web");
        host.sh("ip address add 192.0.2.10/24 dev eth0");
        assert_back(&agent, &web);
    });
}

#[test]
fn secrets_are_rendered_again() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.cli(&["var", "put", "nomad/jobs/web", "v=hunter2"]).succeeds();
        let template = r#"template {
          destination = "secrets/v"
          data        = "{{ (nomadVar `nomad/jobs/web`).v }};"
          once        = true
        }"#;
        let job = shell_job("web", NO_RETRY, "cat secrets/v; exec sleep 600");
        let web = agent.run_until(&with_task(&job, template), "running");
        agent.wait_for_log(&web, "t", "hunter2;");
        agent.end(Signal::KILL);
        cut_power(host);
        host.sh("umount data/alloc/*/t/secrets");
        change_boot_id(host);
        agent.start_again();
        agent.wait_for_log(&web, "t", "hunter2;hunter2;");
    });
}

#[test]
fn reboots_leave_one_registration_with_the_present_address() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let service = "service {\n port = \"http\"\n address_mode = \"alloc\"\n}";
        agent.submit(&shell_job("web", &format!("{BRIDGE}\n{service}"), WAITS));
        let mut last_start = None;
        for _ in 0..3 {
            let web = testkit::eventually("a new start", || {
                let [web] = agent.wait_for("web", "running");
                (web.task_states["t"].started_at > last_start).then_some(web)
            });
            last_start = web.task_states["t"].started_at;
            let listed = agent.get("/v1/service/web-g");
            assert_eq!(listed.as_array().map(Vec::len), Some(1), "{listed}");
            assert_eq!(listed[0]["Address"], web.address().to_string());
            agent.end(Signal::KILL);
            cut_power(host);
            clear_kernel(host);
            change_boot_id(host);
            agent.start_again();
        }
    });
}
