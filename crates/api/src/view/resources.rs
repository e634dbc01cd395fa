//! What an allocation was given, in Nomad's present form and its older one.

use std::collections::BTreeMap;

use model::{Grant, Group, MemoryMax};

super::views! {
    struct AllocatedResources {
        tasks: BTreeMap<String, TaskResources>,
        shared: SharedResources,
    }

    struct TaskResources {
        cpu: TaskCpu,
        memory: TaskMemory,
    }

    struct TaskCpu {
        /// In MHz.
        cpu_shares: u64,
        reserved_cores: Vec<u16>,
    }

    struct TaskMemory {
        memory_mb as "MemoryMB": u64,
        /// 0 if it is not set, and -1 for no limit.
        memory_max_mb as "MemoryMaxMB": i64,
    }

    struct Cpu {
        /// In MHz.
        cpu_shares: u64,
    }

    struct Memory {
        memory_mb as "MemoryMB": u64,
    }

    struct Disk {
        disk_mb as "DiskMB": u64,
    }

    struct SharedResources {
        disk_mb as "DiskMB": u64,
        networks: Vec<Network>,
        ports: Vec<PortMapping>,
    }

    struct Network {
        mode: String,
        ip as "IP": String,
        reserved_ports: Vec<Port>,
        dynamic_ports: Vec<Port>,
    }

    struct Port {
        label: String,
        value: u16,
        to: i32,
        host_network: String,
    }

    struct PortMapping {
        label: String,
        value: u16,
        /// The port inside the namespace; less than 1 means the same as `value`.
        to: i32,
        host_ip as "HostIP": String,
    }

    /// The older form, which Nomad's command line still reads.
    struct Resources {
        cpu as "CPU": u64,
        cores: u64,
        memory_mb as "MemoryMB": u64,
        memory_max_mb as "MemoryMaxMB": i64,
        disk_mb as "DiskMB": u64,
        networks: Vec<Network>,
    }
}

impl PortMapping {
    /// The port that the task listens on.
    pub fn inner(&self) -> u16 {
        u16::try_from(self.to).ok().filter(|to| *to > 0).unwrap_or(self.value)
    }
}

impl AllocatedResources {
    pub(super) fn new(grant: &Grant, group: &Group) -> Self {
        let tasks = group.tasks.iter().map(|task| {
            let (asked, cores) = (task.resources, grant.cores.get(&task.name));
            let resources = TaskResources {
                cpu: TaskCpu {
                    cpu_shares: cores.map_or(asked.cpu_mhz.into(), |cores| cores.cpu_mhz),
                    reserved_cores: cores.iter().flat_map(|cores| cores.ids.0.clone()).collect(),
                },
                memory: TaskMemory {
                    memory_mb: asked.memory_mb.into(),
                    memory_max_mb: asked.memory_max.map_or(0, MemoryMax::number),
                },
            };
            (task.name.to_string(), resources)
        });
        let ports: Vec<_> = (grant.ports.iter())
            .map(|(label, port)| PortMapping {
                label: label.clone(),
                value: port.host_port,
                to: port.to.unwrap_or(0).into(),
                host_ip: port.host_ip.to_string(),
            })
            .collect();
        let networks = Network::new(&group.network, &ports).into_iter().collect();
        Self {
            tasks: tasks.collect(),
            shared: SharedResources { disk_mb: grant.disk_mb, networks, ports },
        }
    }

    pub(super) fn total(&self) -> Resources {
        Resources {
            cpu: self.tasks.values().map(|task| task.cpu.cpu_shares).sum(),
            memory_mb: self.tasks.values().map(|task| task.memory.memory_mb).sum(),
            disk_mb: self.shared.disk_mb,
            networks: self.shared.networks.clone(),
            ..Resources::default()
        }
    }

    pub(super) fn by_task(&self) -> BTreeMap<String, Resources> {
        let older = |task: &TaskResources| Resources {
            cpu: task.cpu.cpu_shares,
            cores: task.cpu.reserved_cores.len() as u64,
            memory_mb: task.memory.memory_mb,
            memory_max_mb: task.memory.memory_max_mb,
            ..Resources::default()
        };
        self.tasks.iter().map(|(name, task)| (name.clone(), older(task))).collect()
    }
}

impl Network {
    /// `None` for a group that asks nothing of the network.
    fn new(asked: &model::Network, granted: &[PortMapping]) -> Option<Self> {
        let mut network = Self {
            mode: asked.mode.to_string(),
            ip: granted.first().map(|port| port.host_ip.clone()).unwrap_or_default(),
            ..Self::default()
        };
        for mapping in granted {
            let Some(port) = asked.ports.get(&mapping.label) else { continue };
            let list = match port.fixed {
                Some(_) => &mut network.reserved_ports,
                None => &mut network.dynamic_ports,
            };
            list.push(Port {
                label: mapping.label.clone(),
                value: mapping.value,
                to: mapping.to,
                host_network: port.host_network.to_string(),
            });
        }
        (*asked != model::Network::default()).then_some(network)
    }
}
