"""The workload: busybox's web server in bridge mode, which serves its own allocation's id."""

import socket
import time
from collections import deque

from bench.agent import api
from bench.agent.docker_daemon import IMAGE
from bench.agent.process import Agent
from bench.host import HOST_IP, work
from bench.host.netns import PEER

PORT = 8080
# The benchmark shares the cores with the agent, so one look asks only so many silent ports.
MISSES_IN_A_LOOK = 10


def job(name: str, count: int, command: str, driver: str = "raw_exec", ports: int = 1) -> object:
    """In the shell command, BUSYBOX stands for that program."""
    busybox = f"{work()}/bin/busybox" if driver == "raw_exec" else "/bin/busybox"
    config = {"command": busybox, "args": ["sh", "-c", command.replace("BUSYBOX", busybox)]}
    task = {
        "Name": "main",
        "Driver": driver,
        "Config": {**config, "image": IMAGE} if driver == "docker" else config,
        # As PID 1, busybox ignores gentler signals, and a stop would measure kill_timeout.
        "KillSignal": "SIGKILL",
        "Resources": {"CPU": 20, "MemoryMB": 32},
        "LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 1},
    }
    published = [{"Label": f"p{number}", "To": PORT} for number in range(ports)]
    group = {
        "Name": "web",
        "Count": count,
        "EphemeralDisk": {"SizeMB": 10},
        "Networks": [{"Mode": "bridge", "DynamicPorts": published}],
        "Tasks": [task],
    }
    return {"Job": {"ID": name, "Name": name, "Datacenters": ["dc1"], "TaskGroups": [group]}}


def answers(alloc: str, port: int, connect_s: float = 1) -> bool:
    """Whether the port serves this allocation's id to the other machine."""
    with PEER.open_socket() as caller:
        try:
            caller.settimeout(connect_s)
            caller.connect((HOST_IP, port))
            caller.settimeout(1)
            caller.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return body(caller) == alloc
        except OSError:
            return False


def body(caller: socket.socket) -> str:
    reply = b"".join(iter(lambda: caller.recv(4096), b""))
    head, _, text = reply.decode(errors="replace").partition("\r\n\r\n")
    return text.strip() if head.split()[1:2] == ["200"] else ""


class Web:
    """A job, made when all of its ports answer."""

    def __init__(self, agent: Agent, name: str, count: int, driver: str) -> None:
        self.agent, self.name, self.count = agent, name, count
        self.ports: dict[str, int] = {}
        self.silent: deque[str] = deque()
        self.answered_s: list[float] = []
        self.interval_s = 0.001 if count == 1 else 0.02
        serve = "echo ${NOMAD_ALLOC_ID} > ${NOMAD_TASK_DIR}/index.html; "
        serve += f"exec BUSYBOX httpd -f -p {PORT} -h ${{NOMAD_TASK_DIR}}"
        self.began = time.monotonic()
        api.call("PUT", "/v1/jobs", job(name, count, serve, driver))
        agent.wait(f"every port of {name} to answer", self.look, self.interval_s)

    def look(self) -> bool:
        if len(self.ports) < self.count:
            for alloc in {it["ID"] for it in api.allocations(self.name)} - self.ports.keys():
                [self.ports[alloc]] = api.host_ports(alloc)
                self.silent.append(alloc)
        for _ in range(min(MISSES_IN_A_LOOK, len(self.silent))):
            # A SYN that is lost while the network is being made must not hold up the other ports.
            while self.silent and answers(self.silent[0], self.ports[self.silent[0]], connect_s=0.02):
                self.silent.popleft()
                self.answered_s.append(time.monotonic() - self.began)
            self.silent.rotate(-1)
        return len(self.answered_s) == self.count

    def answering(self) -> int:
        return sum(answers(alloc, port) for alloc, port in self.ports.items())

    def stop(self) -> float:
        """Gives the seconds until all are reported as stopped, and no port answers."""

        def stopped() -> bool:
            statuses = {it["ClientStatus"] for it in api.allocations(self.name)}
            return statuses <= api.TERMINAL and not self.answering()

        began = time.monotonic()
        api.call("DELETE", f"/v1/job/{self.name}")
        # The list costs the agent more as it grows.
        self.agent.wait(f"{self.name} to stop", stopped, max(0.01, self.count / 4000))
        return time.monotonic() - began
