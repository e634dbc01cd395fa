//! Periodic jobs.

use model::Timestamp;
use rustix::process::Signal;
use testkit::{eventually, isolated, wait_until};

use super::{children, with};
use crate::harness::story::WAITS;
use crate::harness::{Agent, batch_job, bowline};

const EACH_SECOND: &str = r#"crons = ["* * * * * * *"]"#;

fn periodic(id: &str, block: &str, script: &str) -> String {
    with(&batch_job(id, "", script), &format!("periodic {{\n {block}\n }}"))
}

#[test]
fn a_job_is_launched_on_its_schedule_unless_it_is_disabled_or_would_overlap() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.submit(&periodic("off", &format!("{EACH_SECOND}\n enabled = false"), "true"));
        agent.submit(&periodic("slow", &format!("{EACH_SECOND}\n prohibit_overlap = true"), WAITS));
        let job = periodic("tick", EACH_SECOND, "echo of $NOMAD_JOB_PARENT_ID");
        agent.run(&job).succeeds().prints("Next launch: 20");
        wait_until("three launches", || children(&agent, "tick").len() >= 3);

        let [first] = agent.wait_for(&children(&agent, "tick")[0], "complete");
        assert_eq!(agent.logs(&first, "t", "stdout"), "of tick\n");
        assert!(agent.allocs("tick").is_empty() && children(&agent, "off").is_empty());
        let [slow] = children(&agent, "slow").try_into().unwrap();
        agent.cli(&["status"]).prints("tick batch/periodic 50 running");
        agent.cli(&["status", "tick"]).prints("Next Periodic Launch").prints("tick/periodic-");

        agent.cli(&["stop", "tick"]).succeeds().prints("launches no more");
        let launched = children(&agent, "tick");
        agent.cli(&["stop", &slow.replace("%2F", "/")]).succeeds();
        wait_until("the next slow launch", || children(&agent, "slow").len() == 2);
        assert_eq!(children(&agent, "tick"), launched);
    });
}

#[test]
fn launches_that_were_missed_while_the_agent_was_down_are_made_up_once() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let start = Timestamp::now().as_second();
        let at = |delay| Timestamp::from_second(start + delay).unwrap();
        let lines = [3, 4].map(|delay| at(delay).strftime("%S %M %H %d %m * %Y").to_string());
        agent.submit(&periodic("late", &format!("crons = {lines:?}"), "true"));
        agent.end(Signal::KILL);
        wait_until("both times to pass", || Timestamp::now() > at(4));

        agent.start_again();
        let child = eventually("a launch", || children(&agent, "late").pop());
        agent.wait_for::<1>(&child, "complete");
        agent.end(Signal::KILL);
        agent.start_again();
        assert_eq!(children(&agent, "late"), [child]);
    });
}

#[test]
fn either_command_line_forces_a_launch() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let block = "cron = \"0 3 1 1 * 2090\"\n time_zone = \"Asia/Tokyo\"";
        host.write("rare.hcl", periodic("rare", block, "true"));
        agent.cli(&["plan", "rare.hcl"]).exits(1).prints("launch would be at 2089-12-31T");
        agent.nomad(&["plan", "rare.hcl"]).exits(1).prints("2089-12-31T18:00:00Z");
        agent.nomad(&["run", "rare.hcl"]).succeeds().prints("2090-01-01T03:00:00+09:00");

        agent.nomad(&["job", "periodic", "force", "rare"]).succeeds();
        agent.cli(&["job", "periodic", "force", "ra"]).succeeds().prints("rare/periodic-");
        let both: [_; 2] = children(&agent, "rare").try_into().unwrap();
        both.iter().for_each(|child| _ = agent.wait_for::<1>(child, "complete"));
        agent.nomad(&["job", "status", "rare"]).prints("0 0 2").prints("rare/periodic-");

        agent.run(&batch_job("rare", "", "true")).exits(1).complains("add or remove `periodic`");
        agent.cli(&["job", "dispatch", "rare"]).exits(1).complains("is not parameterized");
        agent.nomad(&["stop", "-purge", "rare"]).succeeds();
        assert_eq!(agent.request("GET", "/v1/job/rare", &[], "").status, 404);
    });
}

#[test]
fn a_bad_schedule_is_refused_with_its_line() {
    isolated(|host| {
        let validate = |job: String| {
            host.write("bad.hcl", job);
            bowline(host, &["validate", "bad.hcl"])
        };
        let refuses = |block| validate(periodic("p", block, "true")).exits(1);
        refuses("crons = [\n\"@daily\",\n\"61 * * * *\"]")
            .complains("\"61 * * * *\" is invalid")
            .complains("bad.hcl:5:");
        refuses("cron = \"* * * *\"").complains("it has 4 fields").complains("bad.hcl:3:");
        refuses("cron = \"@daily\"\n time_zone = \"Mars\"").complains("time zone \"Mars\"");
        refuses("").complains("has no `crons`");
        validate(periodic("p", "cron = \"0 0 30 2 *\"", "true")).succeeds().complains("never");
        let service = periodic("p", EACH_SECOND, "true").replace("\"batch\"", "\"service\"");
        validate(service).exits(1).complains("a service job cannot be `periodic`");
    });
}

#[test]
fn scaling_or_reverting_a_job_that_launches_others_says_what_was_done() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.submit(&periodic("rare", "cron = \"0 3 1 1 * 2090\"", "true"));
        agent.submit(&with(&batch_job("asked", "", "true"), "parameterized {}"));
        for id in ["rare", "asked"] {
            agent.cli(&["job", "scale", id, "2"]).succeeds().prints("scaled to 2");
            agent.cli(&["job", "revert", "-detach", id, "0"]).succeeds().prints("to version 0");
            agent.cli(&["job", "scale", id, "-1"]).exits(1).complains("\"-1\" is not a whole");
        }
    });
}
