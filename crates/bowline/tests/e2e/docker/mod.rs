//! The `docker` driver, on a real dockerd. Starting one is slow, so each story does a few things.

#[cfg(debug_assertions)]
mod crashes;
mod daemon;
mod files;
mod images;
mod inside;
mod keys;
mod networks;
mod restarts;

use std::net::SocketAddr;

use testkit::{Host, require, wait_until};

use crate::harness::{AT_ONCE, Agent, Alloc, NO_RETRY};
pub(crate) use daemon::{Dockerd, IMAGE};

/// Serves the image's page on the port `http`.
const SERVES: &str = "exec httpd -f -p $NOMAD_PORT_http -h /www";

/// A task that runs a shell script in [`IMAGE`], unless `config` names another. Write `$NAME`.
pub(crate) fn task(name: &str, config: &str, script: &str) -> String {
    let image =
        if config.contains("image =") { String::new() } else { format!("image = {IMAGE:?}") };
    format!(
        r#"task "{name}" {{
      driver = "docker"
      config {{
        {image}
        command = "/bin/sh"
        args    = ["-c", {script:?}]
        {config}
      }}
    }}
"#
    )
}

/// A service with one group, `g`.
pub(crate) fn job(id: &str, group: &str) -> String {
    format!("job \"{id}\" {{\n  group \"g\" {{\n    {group}\n  }}\n  {AT_ONCE}\n}}\n")
}

/// For an agent.
fn plugin(config: &str) -> String {
    format!("plugin \"docker\" {{\n config {{\n{config}\n}}\n}}\n")
}

impl Agent<'_> {
    /// An allocation counts as running with its first task; this waits for them all.
    #[track_caller]
    fn run_all_tasks(&self, job: &str) -> Alloc {
        let alloc = self.run_until(job, "running");
        wait_until("every task to run", || {
            self.allocs(&alloc.job_id)[0].task_states.values().all(|task| task.state == "running")
        });
        alloc
    }

    /// Runs one container, `t`, as a batch job with no second try, until it has `status`.
    #[track_caller]
    fn run_container(&self, id: &str, config: &str, script: &str, status: &str) -> Alloc {
        let job = job(id, &format!("{NO_RETRY}\n{}", task("t", config, script)));
        self.run_until(&job.replacen('{', "{\n  type = \"batch\"", 1), status)
    }
}

#[track_caller]
fn wait_for_page(host: &Host, server: SocketAddr) {
    require("curl", "curl");
    let ask = format!("ip netns exec peer curl -s --noproxy '*' -m 2 http://{server}/ || true");
    wait_until("the container's page", || host.sh(&ask) == "hello");
}
