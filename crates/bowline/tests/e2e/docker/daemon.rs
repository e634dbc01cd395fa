//! A dockerd of the test's own. The sandbox hides the machine's sockets, and makes the machine-wide
//! settings that dockerd would write read-only.

use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::Value;
use testkit::{Host, containerd, docker, require, wait_until};

use crate::harness::{Alloc, Background, Outcome};

/// Busybox, with a page in `/www`. It is not `latest`, which is always pulled.
pub(crate) const IMAGE: &str = "busybox:local";
const SOCKET: &str = "unix:///run/docker.sock";
const CONTAINERD: &str = "/run/containerd/containerd.sock";
const NO_EXTRAS: &str = r#"version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]"#;

pub(crate) struct Dockerd<'a> {
    host: &'a Host,
    daemon: Option<Background>,
    _containerd: Background,
}

impl<'a> Dockerd<'a> {
    /// With [`IMAGE`].
    pub(crate) fn start(host: &'a Host) -> Self {
        let busybox = require("busybox", "busybox-static");
        host.write("containerd.toml", NO_EXTRAS);
        host.write("rootfs/www/index.html", "hello");
        host.write("rootfs/etc/passwd", "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n");
        host.sh(&format!(
            "mount -t tmpfs tmpfs /var/log; mount -t tmpfs tmpfs /var/tmp; rm -rf /etc/docker
            mkdir rootfs/bin; cp {} rootfs/bin/busybox
            for name in $(busybox --list | grep -vx busybox); do ln rootfs/bin/busybox rootfs/bin/$name; done
            tar -C rootfs -cf rootfs.tar .",
            busybox.display()
        ));
        let args = ["--config", "containerd.toml", "--address", CONTAINERD];
        let mut runtime = Background::start(host, &mut peer(host, &containerd(), &args));
        runtime.wait_for_line("successfully booted");
        let mut dockerd = Self { host, daemon: None, _containerd: runtime };
        dockerd.start_again(&[]);
        dockerd.import(IMAGE, "CMD [\"/bin/sleep\", \"600\"]");
        dockerd
    }

    pub(crate) fn start_again(&mut self, flags: &[&str]) {
        let mut command = peer(self.host, &docker("dockerd"), flags);
        command.args(["-H", SOCKET, "--containerd", CONTAINERD]);
        // A negative OOM score needs CAP_SYS_RESOURCE, which sandboxes often lack.
        command
            .args(["--oom-score-adjust", "0", "--data-root"])
            .arg(self.host.dir().join("docker"));
        self.daemon
            .insert(Background::start(self.host, &mut command))
            .wait_for_line("API listen on");
    }

    pub(crate) fn stop(&mut self) {
        let mut daemon = self.daemon.take().expect("it is running");
        daemon.signal(Signal::TERM);
        daemon.wait();
    }

    /// Makes an image of busybox, with one line of a Dockerfile.
    pub(crate) fn import(&self, name: &str, change: &str) {
        self.cli(&["import", "-c", change, "rootfs.tar", name]);
    }

    /// Docker's own command line, which must succeed.
    #[track_caller]
    pub(crate) fn cli(&self, args: &[&str]) -> String {
        let mut command = peer(self.host, &docker("docker"), &["-H", SOCKET]);
        Outcome::of(self.host, command.args(args), "").succeeds().stdout
    }

    /// Each one's name, id and state, in order.
    pub(crate) fn containers(&self) -> Vec<String> {
        let listed = self.cli(&["ps", "--all", "--format", "{{.Names}} {{.ID}} {{.State}}"]);
        let mut lines: Vec<_> = listed.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    }

    #[track_caller]
    pub(crate) fn inspect(&self, alloc: &Alloc, task: &str) -> Value {
        let text = self.cli(&["inspect", &format!("{task}-{}", alloc.id)]);
        serde_json::from_str::<Value>(&text).expect("JSON")[0].take()
    }

    #[track_caller]
    pub(crate) fn wait_until_empty(&self) {
        wait_until("every container to be removed", || self.containers().is_empty());
    }
}

pub(super) fn peer(host: &Host, program: &Path, args: &[&str]) -> Command {
    let folder = |program: &Path| program.parent().expect("a folder").display().to_string();
    let (own, runtime) = (folder(&docker("dockerd")), folder(&containerd()));
    let mut command = Command::new(program);
    command.args(args).current_dir(host.dir()).stdin(Stdio::null()).env_clear();
    command.env("PATH", format!("{own}:{runtime}:/usr/sbin:/usr/bin:/sbin:/bin"));
    command.env("HOME", host.dir());
    command
}
