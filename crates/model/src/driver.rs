//! What each task driver can be told.
//!
//! `T` is [`Text`] in a job, and `String` once the node has resolved its references.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Text;
use crate::driver_docker::DockerConfig;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Driver<T = Text> {
    RawExec(RawExecConfig<T>),
    Exec(ExecConfig<T>),
    Docker(Box<DockerConfig<T>>),
    /// No job names it: a service's `connect` block does.
    Proxy(Box<crate::Proxy>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RawExecConfig<T = Text> {
    pub command: T,
    pub args: Vec<T>,
    pub work_dir: Option<T>,
    pub oom_score_adj: u16,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExecConfig<T = Text> {
    pub command: T,
    pub args: Vec<T>,
    pub work_dir: Option<T>,
    pub pid_mode: Option<NamespaceMode>,
    pub ipc_mode: Option<NamespaceMode>,
    pub cap_add: Vec<Capability>,
    pub cap_drop: Vec<Capability>,
}

impl<T> Driver<T> {
    pub fn name(&self) -> &'static str {
        match self {
            Self::RawExec(_) => "raw_exec",
            Self::Exec(_) => "exec",
            Self::Docker(_) => "docker",
            Self::Proxy(_) => "connect",
        }
    }

    pub fn proxy(&self) -> Option<&crate::Proxy> {
        if let Self::Proxy(proxy) = self { Some(proxy) } else { None }
    }
}

impl Driver {
    /// Passes every text through `resolve`.
    pub fn resolve<E>(
        &self,
        resolve: impl Fn(&Text) -> Result<String, E>,
    ) -> Result<Driver<String>, E> {
        let list = |texts: &[Text]| texts.iter().map(&resolve).collect::<Result<_, E>>();
        let optional = |text: &Option<Text>| text.as_ref().map(&resolve).transpose();
        Ok(match self {
            Self::Proxy(proxy) => Driver::Proxy(proxy.clone()),
            Self::Docker(config) => Driver::Docker(Box::new(config.resolve(&resolve)?)),
            Self::RawExec(config) => Driver::RawExec(RawExecConfig {
                command: resolve(&config.command)?,
                args: list(&config.args)?,
                work_dir: optional(&config.work_dir)?,
                oom_score_adj: config.oom_score_adj,
            }),
            Self::Exec(config) => Driver::Exec(ExecConfig {
                command: resolve(&config.command)?,
                args: list(&config.args)?,
                work_dir: optional(&config.work_dir)?,
                pid_mode: config.pid_mode,
                ipc_mode: config.ipc_mode,
                cap_add: config.cap_add.clone(),
                cap_drop: config.cap_drop.clone(),
            }),
        })
    }
}

crate::words! {
    /// Whether a task has a pid or IPC namespace of its own.
    NamespaceMode { Private = "private", Host = "host" }
}

/// In the order of Linux's numbers, from 0.
const CAPABILITIES: [&str; 41] = [
    "chown",
    "dac_override",
    "dac_read_search",
    "fowner",
    "fsetid",
    "kill",
    "setgid",
    "setuid",
    "setpcap",
    "linux_immutable",
    "net_bind_service",
    "net_broadcast",
    "net_admin",
    "net_raw",
    "ipc_lock",
    "ipc_owner",
    "sys_module",
    "sys_rawio",
    "sys_chroot",
    "sys_ptrace",
    "sys_pacct",
    "sys_admin",
    "sys_boot",
    "sys_nice",
    "sys_resource",
    "sys_time",
    "sys_tty_config",
    "mknod",
    "lease",
    "audit_write",
    "audit_control",
    "setfcap",
    "mac_override",
    "mac_admin",
    "syslog",
    "wake_alarm",
    "block_suspend",
    "audit_read",
    "perfmon",
    "bpf",
    "checkpoint_restore",
];

/// An entry of `cap_add`, `cap_drop` or `allow_caps`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    All,
    /// By Linux's number.
    One(u8),
}

impl Capability {
    pub fn names() -> impl Iterator<Item = &'static str> {
        CAPABILITIES.into_iter().chain(["all"])
    }

    /// In any letter case, with or without `CAP_`.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        match name.strip_prefix("cap_").unwrap_or(&name) {
            "all" => Some(Self::All),
            name => (0..).zip(CAPABILITIES).find(|(_, n)| *n == name).map(|(n, _)| Self::One(n)),
        }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::All => f.write_str("all"),
            Self::One(number) => match CAPABILITIES.get(usize::from(number)) {
                Some(name) => f.write_str(name),
                None => write!(f, "capability {number}"),
            },
        }
    }
}
