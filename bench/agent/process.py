"""One agent, both server and client, set up alike whether it is Bowline or Nomad."""

import os
import select
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from bench import peers
from bench.agent import api
from bench.checks import PATIENCE_S, BenchError, wait_until
from bench.host import HOST_IP, work

# The node claims room for any count. The denylist and the first line keep Nomad from calling out.
CONFIG = """\
disable_update_check = true
data_dir             = "{work}/data"
advertise {{
  http = "{ip}"
  rpc  = "{ip}"
  serf = "{ip}"
}}
server {{
  enabled          = true
  bootstrap_expect = 1
}}
client {{
  enabled           = true
  network_interface = "eth0"
  cni_path          = "{cni_path}"
  cpu_total_compute = 1000000
  memory_total_mb   = 1000000
  disk_total_mb     = 1000000
  options    = {{ "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean" }}
  chroot_env = {{ "{work}/bin" = "/bin", "{work}/etc" = "/etc" }}
}}
plugin "raw_exec" {{
  config {{ enabled = true }}
}}
"""

# Nomad would look for a Consul. With this block, Bowline would leave the DNS port to one.
NOMAD_CONFIG = """\
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
"""


class Agent:
    def __init__(self, program: Path, is_nomad: bool = False, more_config: str = "") -> None:
        self.program = program
        busybox = shutil.which("busybox")
        if busybox is None:
            raise BenchError("busybox is missing; run make tools")
        for folder in ("bin", "etc"):
            (work() / folder).mkdir()
        shutil.copy(busybox, work() / "bin/busybox")
        (work() / "etc/passwd").write_text("nobody:x:65534:65534::/:/bin/false\n")
        cni_path = peers.reference_plugins().path if is_nomad else work() / "no-plugins"
        config = CONFIG.format(work=work(), ip=HOST_IP, cni_path=cni_path)
        (work() / "agent.hcl").write_text(config + (NOMAD_CONFIG if is_nomad else "") + more_config)

    def start(self) -> None:
        scratch = str(work())
        env = {"PATH": os.environ["PATH"], "CHECKPOINT_DISABLE": "1", "HOME": scratch, "TMPDIR": scratch}
        argv = [str(self.program), "agent", "-config", f"{scratch}/agent.hcl"]
        with (work() / "agent.log").open("ab") as log:
            self.process = subprocess.Popen(argv, env=env, stdout=log, stderr=log)
        self.wait("a ready node", lambda: any(it["Status"] == "ready" for it in api.call("GET", "/v1/nodes")))

    def end(self) -> None:
        # Popen's own wait with a time limit looks only every 50 ms.
        with open(os.pidfd_open(self.process.pid), "rb") as handle:
            self.process.terminate()
            if not select.select([handle], [], [], PATIENCE_S)[0]:
                raise BenchError("the agent did not end on SIGTERM")
        self.process.wait()

    def wait(self, what: str, holds: Callable[[], object], interval_s: float = 0.002) -> None:
        def alive_and_holds() -> object:
            if self.process.poll() is not None:
                raise BenchError(f"the agent exited with {self.process.returncode} before {what}")
            return holds()

        wait_until(what, alive_and_holds, interval_s)

    def running(self, job: str, count: int) -> dict[str, str]:
        """Waits until that many of the job's allocations run, and gives their groups by id."""

        def groups() -> dict[str, str]:
            allocs = api.allocations(job)
            return {it["ID"]: it["TaskGroup"] for it in allocs if it["ClientStatus"] == "running"}

        self.wait(f"{count} of {job} to run", lambda: len(groups()) == count, 0.2)
        return groups()
