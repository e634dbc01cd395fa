//! What every story shares.

mod agent;
mod allocation;
mod api;
pub(crate) mod cluster;
mod command;
mod events;
mod peers;
mod snapshot;
pub(crate) mod story;

pub(crate) use agent::{Agent, FAILPOINT_FILE};
pub(crate) use allocation::Alloc;
pub(crate) use api::call;
pub(crate) use command::{Background, Outcome, bowline, command};
pub(crate) use peers::{nomad_command, peer, start_nomad};
pub(crate) use snapshot::Snapshot;

/// A service with one group, `g`, and one `raw_exec` task, `t`, that runs a shell script. `group` is
/// more text for the group. HCL reads `${` in the script, so write `$NAME`. It is updated
/// [`AT_ONCE`], unless `group` has an `update` block with a `max_parallel` of its own.
pub(crate) fn shell_job(id: &str, group: &str, script: &str) -> String {
    format!(
        r#"job "{id}" {{
  group "g" {{
    {group}
    task "t" {{
      driver      = "raw_exec"
      kill_signal = "SIGTERM"
      config {{
        command = "/bin/sh"
        args    = ["-c", {script:?}]
      }}
      resources {{
        cpu    = 20
        memory = 64
      }}
    }}
  }}
  {AT_ONCE}
}}
"#
    )
}

/// The same as a batch job.
pub(crate) fn batch_job(id: &str, group: &str, script: &str) -> String {
    shell_job(id, group, script).replacen('{', "{\n  type = \"batch\"", 1)
}

/// For a job: no deployment, so that `job run` does not wait for health.
pub(crate) const AT_ONCE: &str = "update { max_parallel = 0 }";

/// For a group: its first failure is final.
pub(crate) const NO_RETRY: &str = "restart { attempts = 0 }
    reschedule {
      attempts  = 0
      unlimited = false
    }";

/// For a group: bridge mode, with a dynamic port `http` that leads to 8080.
pub(crate) const BRIDGE: &str = r#"network {
      mode = "bridge"
      port "http" { to = 8080 }
    }"#;
