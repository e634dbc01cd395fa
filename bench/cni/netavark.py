"""Asks netavark for the same network as the plugins make. Its caller chooses the address."""

import ipaddress
import json
from pathlib import Path

from bench.cni import spawn
from bench.cni.sandbox import BRIDGE, IFNAME, PROTOCOLS, SUBNET, Sandbox, Steps

GATEWAY = ipaddress.IPv4Network(SUBNET)[1]
NETWORK = {
    "name": "bench",
    "id": "b" * 64,
    "driver": "bridge",
    "network_interface": BRIDGE,
    "subnets": [{"subnet": SUBNET, "gateway": str(GATEWAY)}],
    "ipv6_enabled": False,
    "internal": False,
    "dns_enabled": False,
}


class Netavark:
    def __init__(self, program: Path) -> None:
        self.program = program
        self.free = [str(GATEWAY + offset) for offset in range(4000, 0, -1)]

    def add(self, sandbox: Sandbox) -> Steps:
        sandbox.address = self.free.pop()
        return self.call("setup", sandbox)

    def delete(self, sandbox: Sandbox) -> Steps:
        return self.call("teardown", sandbox)

    def call(self, verb: str, sandbox: Sandbox) -> Steps:
        config = {
            "container_id": sandbox.id,
            "container_name": sandbox.id,
            "port_mappings": [
                {"host_ip": "", "host_port": outer, "container_port": inner, "range": 1, "protocol": protocol}
                for outer, inner in sandbox.ports.items()
                for protocol in PROTOCOLS
            ],
            "networks": {"bench": {"interface_name": IFNAME, "static_ips": [sandbox.address]}},
            "network_info": {"bench": NETWORK},
        }
        flags = ["--config", "/run/netavark", "--rootless", "false", "--firewall-driver", "nftables"]
        argv = [str(self.program), *flags, verb, str(sandbox.netns.path)]
        return {"netavark": spawn.timed(argv, {}, json.dumps(config).encode())[1]}
