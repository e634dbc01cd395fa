"""Which figures are shown, and what each should reach. A title may name options of the run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Goal:
    """Bowline beside its peers. The run fails only below the `floor`."""

    part: str
    figure: str
    title: str
    unit: str
    ratio: float | None = None
    floor: float = 0


@dataclass(frozen=True)
class Limit:
    """Bowline alone. The run fails above `most`."""

    part: str
    figure: str
    title: str
    unit: str
    most: float | None = None


# Of these more is better, and of any other unit less.
RATES = ("MB/s", "a second")

GOALS = [
    Goal("cni", "empty_add_ms", "Plugin chain ADD, empty host", "ms", 15),
    Goal("cni", "crowded_add_ms", "ADD beside {resident:,} sandboxes", "ms", 40),
    Goal("cni", "empty_del_ms", "Plugin chain DEL", "ms", 15),
    Goal("agent", "one_s", "One allocation, submitted to answering", "s", 8),
    Goal("agent", "many_s", "{count:,} allocations answering", "s", 20),
    Goal("agent", "stop_s", "{count:,} allocations stopped", "s", 3),
    Goal("agent", "restart_s", "Agent restart with {count:,} running", "s", 10),
    Goal("agent", "each_mib", "Memory for each allocation", "MiB", 50),
    Goal("agent", "idle_mib", "Idle agent's memory", "MiB", 4),
    Goal("agent", "rest_percent", "CPU at rest with {count:,} running", "% of a core", 20),
    Goal("mesh", "mb_per_s", "Mesh throughput", "MB/s", 1, floor=0.8),
    Goal("mesh", "connections_per_s", "New mesh connections", "a second", 1),
    Goal("docker", "many_s", "{count:,} containers answering", "s"),
    Goal("docker", "each_mib", "Memory for each container", "MiB"),
]

RESTART_HARM = {
    "restart_requests_lost": "Requests lost in the agent's restart",
    "restart_tasks_killed": "Tasks killed by it",
    "restart_ports_dead": "Ports silent after it",
}

LIMITS = [
    Limit("scale", "usual_s", "{count:,} allocations answering on a new agent", "s"),
    Limit("scale", "tenfold_s", "Ten times as many", "s"),
    Limit("scale", "growth", "The second time over the first", "times", 12),
    Limit("ports", "few_us", "A connection, with 10 published ports", "µs"),
    Limit("ports", "many_us", "With 1,000", "µs"),
    Limit("ports", "growth", "The second cost over the first", "times", 1.1),
    *(Limit(part, *harm, "", 0) for part in ("agent", "docker") for harm in RESTART_HARM.items()),
    Limit("mesh", "fresh_sidecar_mb", "An idle sidecar's memory, before traffic", "MB"),
    Limit("mesh", "sidecar_mb", "After traffic", "MB", 2),
    Limit("mesh", "health_to_proxy_most_ms", "From a check's result to the proxy, at worst", "ms", 100),
    Limit("mesh", "health_to_dns_most_ms", "From a check's result to DNS, at worst", "ms", 100),
]
