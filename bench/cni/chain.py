"""A minimal CNI runtime, which runs the plugins of Nomad's bridge mode from a folder."""

import json
from dataclasses import dataclass
from pathlib import Path

from bench.checks import BenchError
from bench.cni import spawn
from bench.cni.sandbox import ADMIN_CHAIN, BRIDGE, IFNAME, PROTOCOLS, SUBNET, Json, Sandbox, Steps

PLUGINS: list[Json] = [
    {"type": "loopback"},
    {
        "type": "bridge",
        "bridge": BRIDGE,
        "ipMasq": True,
        "isGateway": True,
        "forceAddress": True,
        "hairpinMode": True,
        "ipam": {"type": "host-local", "ranges": [[{"subnet": SUBNET}]], "routes": [{"dst": "0.0.0.0/0"}]},
    },
    {"type": "firewall", "backend": "iptables", "iptablesAdminChainName": ADMIN_CHAIN},
    {"type": "portmap", "capabilities": {"portMappings": True}, "snat": True},
]


@dataclass
class Chain:
    folder: Path

    def add(self, sandbox: Sandbox) -> Steps:
        steps = {}
        for plugin in PLUGINS:
            output, steps[plugin["type"]] = self.call("ADD", plugin, sandbox)
            try:
                sandbox.result = json.loads(output)
            except ValueError:
                raise BenchError(f"{plugin['type']} ADD printed no result: {output!r}") from None
        try:
            sandbox.address = sandbox.result["ips"][0]["address"].partition("/")[0]
        except (KeyError, IndexError, TypeError):
            raise BenchError(f"the result of ADD has no address: {sandbox.result}") from None
        return steps

    def delete(self, sandbox: Sandbox) -> Steps:
        return {plugin["type"]: self.call("DEL", plugin, sandbox)[1] for plugin in reversed(PLUGINS)}

    def call(self, verb: str, plugin: Json, sandbox: Sandbox) -> tuple[bytes, float]:
        config = {"cniVersion": "0.4.0", "name": "nomad", **plugin}
        if sandbox.result:
            config["prevResult"] = sandbox.result
        if "capabilities" in plugin:
            mappings = [
                {"hostPort": outer, "containerPort": inner, "protocol": protocol}
                for outer, inner in sandbox.ports.items()
                for protocol in PROTOCOLS
            ]
            config["runtimeConfig"] = {"portMappings": mappings}
        env = {
            "CNI_COMMAND": verb,
            "CNI_CONTAINERID": sandbox.id,
            "CNI_NETNS": str(sandbox.netns.path),
            "CNI_IFNAME": IFNAME,
            "CNI_ARGS": "IgnoreUnknown=true",
            "CNI_PATH": str(self.folder),
        }
        return spawn.timed([str(self.folder / plugin["type"])], env, json.dumps(config).encode())
