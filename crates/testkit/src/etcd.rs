//! A real etcd, of one member or several.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Output};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Host, peers, wait_until};

pub struct Etcd {
    dir: PathBuf,
    /// The start of each of its clients' URLs, such as `http://127.0.0.1`.
    base: String,
    flags: Vec<String>,
    members: Vec<Option<Child>>,
}

impl Etcd {
    /// Returns once it has a quorum. `flags` go to every member.
    #[track_caller]
    pub fn start(host: &Host, base: &str, members: usize, flags: &[&str]) -> Self {
        let mut etcd = Self {
            dir: host.dir().join("etcd"),
            base: base.to_owned(),
            flags: flags.iter().map(ToString::to_string).collect(),
            members: (0..members).map(|_| None).collect(),
        };
        std::fs::create_dir_all(&etcd.dir).expect("make etcd's folder");
        (0..members).for_each(|member| etcd.start_member(member));
        wait_until("etcd to have a quorum", || {
            let log = |member| std::fs::read_to_string(etcd.log(member)).unwrap_or_default();
            (0..members).all(|member| log(member).contains("ready to serve client requests"))
        });
        etcd
    }

    pub fn port(member: usize) -> usize {
        2379 + 10 * member
    }

    pub fn endpoints(&self) -> Vec<String> {
        (0..self.members.len())
            .map(|member| format!("{}:{}", self.base, Self::port(member)))
            .collect()
    }

    /// With the data that it had.
    pub fn start_member(&mut self, member: usize) {
        let peer = |member| format!("http://127.0.0.1:{}", Self::port(member) + 1);
        let all: Vec<_> =
            (0..self.members.len()).map(|each| format!("e{each}={}", peer(each))).collect();
        let log = File::options().append(true).create(true).open(self.log(member));
        let mut command = Command::new(peers::etcd("etcd"));
        command.current_dir(&self.dir).stderr(log.expect("open etcd's log")).args(&self.flags);
        command.args(["--name", &format!("e{member}"), "--initial-cluster", &all.join(",")]);
        for flag in ["--listen-peer-urls", "--initial-advertise-peer-urls"] {
            command.args([flag, &peer(member)]);
        }
        for flag in ["--listen-client-urls", "--advertise-client-urls"] {
            command.args([flag, &self.endpoints()[member]]);
        }
        self.members[member] = Some(command.spawn().expect("start etcd"));
    }

    pub fn kill(&mut self, member: usize) {
        if let Some(mut child) = self.members[member].take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    pub fn signal(&self, member: usize, signal: Signal) {
        let child = self.members[member].as_ref().expect("the member runs");
        kill_process(Pid::from_child(child), signal).expect("signal etcd");
    }

    /// Runs `etcdctl`.
    pub fn ctl(&self, args: &[&str]) -> Output {
        let mut command = Command::new(peers::etcd("etcdctl"));
        command.args(["--endpoints", &self.endpoints().join(",")]).args(args);
        command.output().expect("run etcdctl")
    }

    fn log(&self, member: usize) -> PathBuf {
        self.dir.join(format!("e{member}.log"))
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        (0..self.members.len()).for_each(|member| self.kill(member));
    }
}
