//! Runs other people's programs.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use testkit::{HOST_IP, Host, wait_until};

use super::api::{ADDRESS, call, is_ready};
use super::{Agent, Background, Outcome};

/// Someone else's program, which writes only in the host's folder and checks for no update.
pub(crate) fn peer(
    host: &Host,
    program: &Path,
    args: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Command {
    let mut command = Command::new(program);
    command.args(args).current_dir(host.dir()).stdin(Stdio::null()).env_clear();
    let own_folder = program.parent().expect("a folder").display();
    command.env("PATH", format!("{own_folder}:/usr/sbin:/usr/bin:/sbin:/bin"));
    command.env("HOME", host.dir()).env("TMPDIR", host.dir()).env("CHECKPOINT_DISABLE", "1");
    command
}

/// Nomad's own command line, which finds an agent, ours or its own, at the usual address.
pub(crate) fn nomad_command(host: &Host, args: &[&str]) -> Command {
    peer(host, &testkit::nomad(), args)
}

impl Agent<'_> {
    /// Runs Nomad's own command line to its end.
    #[track_caller]
    pub(crate) fn nomad(&self, args: &[&str]) -> Outcome {
        self.nomad_with(args, "")
    }

    /// The same, with `input` on its standard input.
    #[track_caller]
    pub(crate) fn nomad_with(&self, args: &[&str], input: &str) -> Outcome {
        Outcome::of(self.host, &mut self.nomad_command(args), input)
    }

    /// The same, not yet started.
    pub(crate) fn nomad_command(&self, args: &[&str]) -> Command {
        let mut command = nomad_command(self.host, args);
        command.env("NOMAD_ADDR", &self.address).env("NOMAD_TOKEN", &self.token);
        command
    }
}

/// Nomad's agent, on 127.0.0.1:4646. `client` is more text for that block.
///
/// Without the update switch and the deny list, Nomad calls out to its makers and to clouds.
pub(crate) fn start_nomad(host: &Host, client: &str) -> Background {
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
          memory_total_mb   = 100000
          {client}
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
    let agent = Background::start(host, &mut nomad_command(host, &["agent", "-config=nomad.hcl"]));
    wait_until("Nomad's node to be ready", || {
        let nodes = || call("GET", "/v1/nodes", &serde_json::Value::Null);
        is_ready(ADDRESS) && nodes().status == 200 && nodes().json()[0]["Status"] == "ready"
    });
    agent
}
