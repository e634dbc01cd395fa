"""A container's namespace, and the network that every contender is asked to put it on."""

from dataclasses import dataclass, field
from typing import Any

from bench.host.netns import Netns

BRIDGE = "nomad"
SUBNET = "172.26.64.0/20"
ADMIN_CHAIN = "NOMAD-ADMIN"
IFNAME = "eth0"
PROTOCOLS = ("tcp", "udp")

Json = dict[str, Any]
Steps = dict[str, float]  # The milliseconds that each program took.


@dataclass
class Sandbox:
    id: str
    netns: Netns
    ports: dict[int, int]  # From the host's to the sandbox's.
    address: str = ""
    result: Json = field(default_factory=dict)
