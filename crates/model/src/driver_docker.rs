//! What the `docker` driver can be told. Fields are named, and nested, as in a job file.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Capability, Text};

/// Keys may hold references too.
pub type Map<T> = BTreeMap<String, T>;

/// A number that is 0 was not given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DockerConfig<T = Text> {
    pub image: T,
    pub load: Option<T>,
    pub force_pull: bool,
    pub image_pull_timeout: Option<Duration>,
    pub auth: Option<Auth<T>>,
    pub auth_soft_fail: bool,

    pub entrypoint: Vec<T>,
    pub command: Option<T>,
    pub args: Vec<T>,
    pub work_dir: Option<T>,
    pub init: bool,
    pub interactive: bool,
    pub tty: bool,
    pub labels: Map<T>,
    pub logging: Option<Logging<T>>,
    pub runtime: Option<T>,
    pub healthchecks: Healthchecks,

    /// Labels of the group's ports.
    pub ports: Vec<T>,
    pub network_mode: Option<T>,
    pub network_aliases: Vec<T>,
    pub hostname: Option<T>,
    pub mac_address: Option<T>,
    pub ipv4_address: Option<T>,
    pub ipv6_address: Option<T>,
    pub dns_servers: Vec<T>,
    pub dns_search_domains: Vec<T>,
    pub dns_options: Vec<T>,
    pub extra_hosts: Vec<T>,

    pub volumes: Vec<T>,
    pub volume_driver: Option<T>,
    pub mount: Vec<Mount<T>>,
    pub devices: Vec<Device<T>>,
    pub readonly_rootfs: bool,
    pub storage_opt: Map<T>,

    pub privileged: bool,
    pub cap_add: Vec<Capability>,
    pub cap_drop: Vec<Capability>,
    pub security_opt: Vec<T>,
    pub group_add: Vec<T>,
    pub pid_mode: Option<T>,
    pub ipc_mode: Option<T>,
    pub uts_mode: Option<T>,
    pub userns_mode: Option<T>,
    pub cgroupns: Option<T>,

    /// In MiB.
    pub memory_hard_limit: u64,
    pub cpu_hard_limit: bool,
    /// In microseconds.
    pub cpu_cfs_period: u64,
    pub cpuset_cpus: Option<T>,
    /// In bytes.
    pub shm_size: u64,
    pub pids_limit: u64,
    pub oom_score_adj: u64,
    pub ulimit: Map<T>,
    pub sysctl: Map<T>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Auth<T> {
    pub username: Option<T>,
    pub password: Option<T>,
    pub email: Option<T>,
    pub server_address: Option<T>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Logging<T> {
    pub r#type: Option<T>,
    pub config: Map<T>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Healthchecks {
    pub disable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device<T> {
    pub host_path: T,
    pub container_path: Option<T>,
    pub cgroup_permissions: Option<T>,
}

crate::words! {
    MountKind { Volume = "volume", Bind = "bind", Tmpfs = "tmpfs" }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount<T> {
    pub r#type: MountKind,
    pub target: T,
    pub source: Option<T>,
    pub readonly: bool,
    pub bind_options: BindOptions<T>,
    pub volume_options: VolumeOptions<T>,
    pub tmpfs_options: TmpfsOptions,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BindOptions<T> {
    pub propagation: Option<T>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VolumeOptions<T> {
    pub no_copy: bool,
    pub labels: Map<T>,
    pub driver_config: VolumeDriver<T>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VolumeDriver<T> {
    pub name: Option<T>,
    pub options: Map<T>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TmpfsOptions {
    /// In bytes.
    pub size: u64,
    pub mode: u64,
}

struct Resolver<'a, E>(&'a dyn Fn(&Text) -> Result<String, E>);

impl<E> Resolver<'_, E> {
    fn optional(&self, text: &Option<Text>) -> Result<Option<String>, E> {
        // A reference to nothing leaves the key as if it were not given.
        Ok(text.as_ref().map(self.0).transpose()?.filter(|text| !text.is_empty()))
    }

    fn list(&self, texts: &[Text]) -> Result<Vec<String>, E> {
        texts.iter().map(self.0).collect()
    }

    fn map(&self, map: &Map<Text>) -> Result<Map<String>, E> {
        map.iter().map(|(key, value)| Ok((self.0(&key.into())?, self.0(value)?))).collect()
    }

    fn auth(&self, auth: &Auth<Text>) -> Result<Auth<String>, E> {
        Ok(Auth {
            username: self.optional(&auth.username)?,
            password: self.optional(&auth.password)?,
            email: self.optional(&auth.email)?,
            server_address: self.optional(&auth.server_address)?,
        })
    }

    fn logging(&self, logging: &Logging<Text>) -> Result<Logging<String>, E> {
        Ok(Logging { r#type: self.optional(&logging.r#type)?, config: self.map(&logging.config)? })
    }

    fn device(&self, device: &Device<Text>) -> Result<Device<String>, E> {
        Ok(Device {
            host_path: self.0(&device.host_path)?,
            container_path: self.optional(&device.container_path)?,
            cgroup_permissions: self.optional(&device.cgroup_permissions)?,
        })
    }

    fn mount(&self, mount: &Mount<Text>) -> Result<Mount<String>, E> {
        let VolumeOptions { no_copy, labels, driver_config } = &mount.volume_options;
        Ok(Mount {
            r#type: mount.r#type,
            target: self.0(&mount.target)?,
            source: self.optional(&mount.source)?,
            readonly: mount.readonly,
            bind_options: BindOptions {
                propagation: self.optional(&mount.bind_options.propagation)?,
            },
            volume_options: VolumeOptions {
                no_copy: *no_copy,
                labels: self.map(labels)?,
                driver_config: VolumeDriver {
                    name: self.optional(&driver_config.name)?,
                    options: self.map(&driver_config.options)?,
                },
            },
            tmpfs_options: mount.tmpfs_options,
        })
    }
}

impl DockerConfig {
    pub(crate) fn resolve<E>(
        &self,
        resolve: &dyn Fn(&Text) -> Result<String, E>,
    ) -> Result<DockerConfig<String>, E> {
        let it = Resolver(resolve);
        Ok(DockerConfig {
            image: resolve(&self.image)?,
            auth: self.auth.as_ref().map(|auth| it.auth(auth)).transpose()?,
            logging: self.logging.as_ref().map(|logging| it.logging(logging)).transpose()?,
            mount: self.mount.iter().map(|mount| it.mount(mount)).collect::<Result<_, _>>()?,
            devices: self.devices.iter().map(|each| it.device(each)).collect::<Result<_, _>>()?,
            load: it.optional(&self.load)?,
            force_pull: self.force_pull,
            image_pull_timeout: self.image_pull_timeout,
            auth_soft_fail: self.auth_soft_fail,
            entrypoint: it.list(&self.entrypoint)?,
            command: it.optional(&self.command)?,
            args: it.list(&self.args)?,
            work_dir: it.optional(&self.work_dir)?,
            init: self.init,
            interactive: self.interactive,
            tty: self.tty,
            labels: it.map(&self.labels)?,
            runtime: it.optional(&self.runtime)?,
            healthchecks: self.healthchecks,
            ports: it.list(&self.ports)?,
            network_mode: it.optional(&self.network_mode)?,
            network_aliases: it.list(&self.network_aliases)?,
            hostname: it.optional(&self.hostname)?,
            mac_address: it.optional(&self.mac_address)?,
            ipv4_address: it.optional(&self.ipv4_address)?,
            ipv6_address: it.optional(&self.ipv6_address)?,
            dns_servers: it.list(&self.dns_servers)?,
            dns_search_domains: it.list(&self.dns_search_domains)?,
            dns_options: it.list(&self.dns_options)?,
            extra_hosts: it.list(&self.extra_hosts)?,
            volumes: it.list(&self.volumes)?,
            volume_driver: it.optional(&self.volume_driver)?,
            readonly_rootfs: self.readonly_rootfs,
            storage_opt: it.map(&self.storage_opt)?,
            privileged: self.privileged,
            cap_add: self.cap_add.clone(),
            cap_drop: self.cap_drop.clone(),
            security_opt: it.list(&self.security_opt)?,
            group_add: it.list(&self.group_add)?,
            pid_mode: it.optional(&self.pid_mode)?,
            ipc_mode: it.optional(&self.ipc_mode)?,
            uts_mode: it.optional(&self.uts_mode)?,
            userns_mode: it.optional(&self.userns_mode)?,
            cgroupns: it.optional(&self.cgroupns)?,
            memory_hard_limit: self.memory_hard_limit,
            cpu_hard_limit: self.cpu_hard_limit,
            cpu_cfs_period: self.cpu_cfs_period,
            cpuset_cpus: it.optional(&self.cpuset_cpus)?,
            shm_size: self.shm_size,
            pids_limit: self.pids_limit,
            oom_score_adj: self.oom_score_adj,
            ulimit: it.map(&self.ulimit)?,
            sysctl: it.map(&self.sysctl)?,
        })
    }
}
