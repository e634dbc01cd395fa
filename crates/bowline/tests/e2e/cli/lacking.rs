//! What a job may ask for and Bowline does not have.

use testkit::isolated;

use crate::docker::{job, task};
use crate::harness::story::with_task;
use crate::harness::{Agent, bowline, shell_job};

#[test]
fn a_block_that_cannot_change_how_the_job_runs_only_warns() {
    isolated(|host| {
        let blocks = "scaling {\n min = 3\n max = 5\n}";
        let agent = Agent::start(host, "");
        host.write("web.hcl", shell_job("web", blocks, "exec sleep 600"));
        agent
            .cli(&["job", "run", "-detach", "web.hcl"])
            .succeeds()
            .complains("`scaling` is not kept");
        assert_eq!(agent.get("/v1/job/web")["TaskGroups"][0]["Count"], 3);
    });
}

#[test]
fn a_refusal_says_what_to_use_instead() {
    isolated(|host| {
        for (block, name, cure) in [
            ("vault {}", "`vault`", "bowline var put"),
            ("identity { env = true }", "`identity`", "the job's variables"),
            ("resources {\n device \"nvidia/gpu\" {}\n}", "`device`", "`devices` or `runtime`"),
            ("csi_plugin { id = \"nfs\" }", "`csi_plugin`", "`host_volume`"),
        ] {
            host.write("web.hcl", job("web", &with_task(&task("t", "", ""), block)));
            let outcome = bowline(host, &["job", "validate", "web.hcl"]).exits(1);
            outcome.complains(&format!("{name} is not supported")).complains(cure);
        }
    });
}
