//! Templates, as a container sees them.

use testkit::isolated;

use super::{Dockerd, job, task};
use crate::harness::story::with_task;
use crate::harness::{Agent, bowline};

fn template(destination: &str, more: &str) -> String {
    format!(
        r#"template {{
      destination = "{destination}"
      data        = "V={{{{ with nomadVar `nomad/jobs/web` }}}}{{{{ .v }}}}{{{{ end }}}} "
      splay       = "0s"
      {more}
    }}
"#
    )
}

#[test]
fn a_file_that_is_mounted_by_itself_follows_its_template() {
    isolated(|host| {
        let _docker = Dockerd::start(host);
        let agent = Agent::start(host, "");
        let set = |item| agent.cli(&["var", "put", "-force", "nomad/jobs/web", item]).succeeds();
        set("v=longer");
        let signal = "change_mode = \"signal\"\nchange_signal = \"SIGHUP\"";
        let templates = ["local/a", "secrets/b", "/alloc/c"].map(|path| template(path, signal));
        let mounts = r#"volumes = ["./local/a:/a:ro", "../alloc/c:/c"]
            mounts = [{ type = "bind", source = "secrets/b", target = "/b" }]"#;
        let script = "trap 'echo $(cat /a /b /c)' HUP; trap exit TERM
            echo $(cat /a /b /c); while :; do sleep 600 & wait; done";
        let signalled = with_task(&task("t", mounts, script), &templates.concat());
        let restarted = task("env", "", "echo $V $(stat -fc %T /secrets); exec sleep 600");
        let restarted = with_task(&restarted, &template("secrets/env", "env = true"));
        let alloc = agent.run_all_tasks(&job("web", &(signalled + &restarted)));
        agent.wait_for_log(&alloc, "t", "V=longer V=longer V=longer\n");
        agent.wait_for_log(&alloc, "env", "longer tmpfs\n");

        set("v=new");
        agent.wait_for_log(&alloc, "t", "V=new V=new V=new\n");
        agent.wait_for_log(&alloc, "env", "new tmpfs\n");
        assert_eq!(agent.allocs("web")[0].task_states["t"].restarts, 0);
    });
}

#[test]
fn a_source_that_names_a_path_in_the_container_is_pointed_out() {
    isolated(|host| {
        let mounts = r#"volumes = ["${NOMAD_TASK_DIR}/a:/a"]
            mounts = [{ type = "bind", source = "${NOMAD_ALLOC_DIR}/b", target = "/b" }]"#;
        host.write("web.hcl", job("web", &task("t", mounts, "")));
        let outcome = bowline(host, &["job", "validate", "web.hcl"]).succeeds();
        outcome.complains("Write \"local/a:/a\".").complains("Write \"../alloc/b\".");
    });
}
