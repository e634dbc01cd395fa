//! Several machines on one network, each a set of namespaces with an agent in it.
//!
//! Machine N is `mN`, at 10.99.0.N. The test itself, and any etcd, are at [`HUB`]. Its network
//! namespace can be entered by its name, with `in_namespace` or `ip -n`.

use std::ops::{Deref, DerefMut};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use testkit::{Etcd, Host, eventually, wait_until};

use super::agent::RAW_EXEC;
use super::{Agent, Alloc, Background, Outcome};

pub(crate) const HUB: &str = "10.99.0.254";
pub(crate) const SECRET: &str = "known-to-every-machine-of-the-test";

/// For a machine: it is a server.
pub(crate) const SERVER: &str = "server { enabled = true }\n";

/// For a machine: it runs tasks, for these servers; or with none, for its own.
pub(crate) fn client_of(servers: &[u8]) -> String {
    let servers: Vec<_> = servers.iter().map(|number| ip_of(*number)).collect();
    let servers = if servers.is_empty() { String::new() } else { format!("servers = {servers:?}") };
    let size = "cpu_total_compute = 100000\nmemory_total_mb = 100000";
    format!("client {{\nenabled = true\n{size}\n{servers}\n}}\n{RAW_EXEC}")
}

/// For a machine: it is a server on this etcd.
pub(crate) fn server_on(etcd: &Etcd) -> String {
    format!("server {{\nenabled = true\netcd {{ endpoints = {:?} }}\n}}\n", etcd.endpoints())
}

/// For a group: it runs on that machine.
pub(crate) fn on_machine(number: u8) -> String {
    format!("constraint {{\n attribute = \"${{node.unique.name}}\"\n value = \"m{number}\"\n}}\n")
}

pub(crate) fn ip_of(number: u8) -> String {
    format!("10.99.0.{number}")
}

/// One that every machine can reach.
#[track_caller]
pub(crate) fn start_etcd(host: &Host, members: usize) -> Etcd {
    make_hub(host);
    Etcd::start(host, &format!("http://{HUB}"), members, &[])
}

pub(crate) fn make_hub(host: &Host) {
    if !Path::new("/sys/class/net/hub").exists() {
        let add = "ip link add hub address 02:00:00:00:00:fe type bridge";
        host.sh(&format!("{add}; ip addr add {HUB}/24 dev hub; ip link set hub up"));
    }
}

/// It answers as its [`Agent`] does. Its files are in `mN/`, below the host's folder: `base.hcl`,
/// `extra.hcl` and `data`.
pub(crate) struct Machine<'a> {
    agent: Agent<'a>,
    pub(crate) name: String,
    pub(crate) ip: String,
    /// Holds its namespaces. Every process in them ends with it.
    init: Background,
}

impl<'a> Machine<'a> {
    /// Returns once its agent is healthy: it has a leader, and its node is ready.
    #[track_caller]
    pub(crate) fn start(host: &'a Host, number: u8, config: &str) -> Self {
        let mut machine = Self::prepare(host, number, config);
        machine.start_again();
        machine
    }

    /// With no agent yet; see [`Agent::launch`].
    #[track_caller]
    pub(crate) fn prepare(host: &'a Host, number: u8, config: &str) -> Self {
        let (name, ip) = (format!("m{number}"), ip_of(number));
        let data_dir = host.dir().join(&name).join("data");
        let mut base = format!("data_dir = {data_dir:?}\nbind_addr = \"0.0.0.0\"\n");
        base += &format!("cluster_secret = {SECRET:?}\n");
        if config.contains("client {") {
            base += &format!("client {{ cgroup_parent = \"/{name}\" }}\n");
        }
        host.write(&format!("{name}/base.hcl"), base);
        host.write(&format!("{name}/extra.hcl"), config);
        let init = boot(host, &name, &ip);
        let mut agent = Agent::new(host, &name, &format!("http://{ip}:4646"));
        agent.inside = Some(child_of(init.id()));
        Self { agent, name, ip, init }
    }

    /// Ends every process on it without a word, and takes it off the network.
    #[track_caller]
    pub(crate) fn power_off(&mut self) {
        self.host.sh(&format!("ip link del {}", self.name));
        signal(self.init_pid(), Signal::KILL);
        self.init.wait();
    }

    /// After [`Self::power_off`], with its disk as it was. Returns once its agent is healthy.
    #[track_caller]
    pub(crate) fn power_on(&mut self) {
        self.boot();
        self.start_again();
    }

    /// The same with no agent yet.
    #[track_caller]
    pub(crate) fn boot(&mut self) {
        self.init = boot(self.host, &self.name, &self.ip);
        self.agent.inside = Some(child_of(self.init.id()));
    }

    /// Drops every packet between it and the other machines. The test can still call it.
    #[track_caller]
    pub(crate) fn cut_off(&self) {
        self.drop_packets("ip saddr 10.99.0.1-10.99.0.253", "ip daddr 10.99.0.1-10.99.0.253");
    }

    /// Drops every packet between it and one other machine.
    #[track_caller]
    pub(crate) fn cut_off_from(&self, other: &Self) {
        self.drop_packets(&format!("ip saddr {}", other.ip), &format!("ip daddr {}", other.ip));
    }

    /// Drops every packet between it and etcd.
    #[track_caller]
    pub(crate) fn cut_off_from_etcd(&self) {
        self.drop_packets("tcp sport 2379-2399", "tcp dport 2379-2399");
    }

    /// Undoes every cut.
    #[track_caller]
    pub(crate) fn reconnect(&self) {
        self.sh("nft delete table ip cut");
    }

    /// Runs a shell script on it, which must succeed.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        let mut command = self.enter("sh");
        Outcome::of(self.host, command.args(["-ec", script]), "").succeeds().stdout
    }

    /// Lets `in_namespace`, `Alloc::serve` and the like find an allocation that runs here.
    pub(crate) fn expose(&self, alloc: &Alloc) {
        let name = format!("/run/netns/{}", alloc.id);
        let pin = self.sh(&format!("realpath {name}"));
        link(&format!("/proc/{}/root{}", self.init_pid(), pin.trim()), &name);
    }

    #[track_caller]
    pub(crate) fn node_id(&self) -> String {
        let own = self.get("/v1/agent/self");
        own["stats"]["client"]["node_id"].as_str().expect("it has a node").to_owned()
    }

    pub(crate) fn leads(&self) -> bool {
        self.get("/v1/agent/self")["stats"]["nomad"]["leader"] == "true"
    }

    fn drop_packets(&self, incoming: &str, outgoing: &str) {
        self.sh(&format!(
            "nft add table ip cut
             nft 'add chain ip cut in {{ type filter hook prerouting priority -400; }}'
             nft 'add chain ip cut out {{ type filter hook postrouting priority 400; }}'
             nft add rule ip cut in iifname eth0 {incoming} drop
             nft add rule ip cut out oifname eth0 {outgoing} drop"
        ));
    }

    fn init_pid(&self) -> u32 {
        self.agent.inside.expect("a machine has an init")
    }
}

impl<'a> Deref for Machine<'a> {
    type Target = Agent<'a>;

    fn deref(&self) -> &Self::Target {
        &self.agent
    }
}

impl DerefMut for Machine<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.agent
    }
}

fn boot(host: &Host, name: &str, ip: &str) -> Background {
    make_hub(host);
    let script = format!(
        "mount -t sysfs sysfs /run/sys -o X-mount.mkdir; mount --rbind /sys/fs/cgroup /run/sys/fs/cgroup
         mount --rbind /run/sys /sys
         for dir in kernel vm fs; do mount --bind -o ro /proc/sys/$dir /proc/sys/$dir; done
         for dir in /run /var/lib; do mount -t tmpfs -o mode=755 tmpfs $dir; done
         mount --make-rshared /
         hostname {name}; echo booted
         while :; do sleep 600 & wait; done"
    );
    let mut command = Command::new("unshare");
    command.args(["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    let mut init = Background::start(host, command.args(["sh", "-ec", &script]));
    init.wait_for_line("booted");
    let pid = child_of(init.id());
    link(&format!("/proc/{pid}/ns/net"), &format!("/run/netns/{name}"));
    let number = ip.rsplit('.').next().unwrap_or_default();
    host.sh(&format!(
        "ip link add {name} up master hub type veth peer name eth0 netns {pid}
         ip -n {name} link set eth0 address 02:00:00:00:01:{number:0>2} up
         ip -n {name} link set lo up
         ip -n {name} addr add {ip}/24 dev eth0
         ip -n {name} route add default via {HUB}"
    ));
    wait_until("the machine's link", || {
        host.sh(&format!("ip -n {name} link show eth0")).contains("state UP")
    });
    init
}

fn link(target: &str, name: &str) {
    let _ = std::fs::remove_file(name);
    symlink(target, name).expect("make the link");
}

/// The only child of a process that has forked into a pid namespace.
#[track_caller]
pub(super) fn child_of(parent: u32) -> u32 {
    eventually("a child process", || {
        let found = Command::new("pgrep").args(["-P", &parent.to_string()]).output().ok()?;
        String::from_utf8_lossy(&found.stdout).trim().parse().ok()
    })
}

pub(super) fn signal(pid: u32, signal: Signal) {
    let pid = Pid::from_raw(pid.cast_signed()).expect("a pid");
    kill_process(pid, signal).expect("signal the process");
}
