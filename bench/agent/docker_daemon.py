"""A dockerd of the host's own, with one image that holds busybox."""

import os
import shutil
import subprocess

from bench import peers
from bench.checks import BenchError, run, wait_until
from bench.host import work

IMAGE = "busybox:local"
SOCKET = "unix:///run/docker.sock"
RUNTIME = "/run/containerd/containerd.sock"
PROGRAMS = ("docker", "containerd", "runc")

CONTAINERD_CONFIG = """\
version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
"""

AGENT_CONFIG = """\
plugin "docker" {{
  config {{
    endpoint = "{socket}"
    {holder}
    gc {{ image = false }}
  }}
}}
"""


def agent_config(is_nomad: bool) -> str:
    # Nomad cannot pull the image that usually holds a namespace, so it gets one that only sleeps.
    holder = f'infra_image = "{IMAGE}"' if is_nomad else ""
    return AGENT_CONFIG.format(socket=SOCKET, holder=holder)


def start_daemon(command: str, ready: str) -> None:
    argv = command.split()
    path = f"{peers.installed('docker')}:{peers.installed('containerd')}:{os.environ['PATH']}"
    log = work() / f"{argv[0]}.log"
    with log.open("wb") as output:
        env = {"PATH": path, "HOME": str(work())}
        daemon = subprocess.Popen(argv, cwd=work(), env=env, stdout=output, stderr=output)

    def is_ready() -> bool:
        if daemon.poll() is not None:
            raise BenchError(f"`{command}` did not start")
        return ready in log.read_text(errors="replace")

    wait_until(f"{argv[0]} to start", is_ready, 0.05)


def start() -> None:
    """The image is made of the folders that `Agent` has filled."""
    for folder in ("/var/log", "/var/tmp"):
        run("mount", "-t", "tmpfs", "tmpfs", folder)
    shutil.rmtree("/etc/docker", ignore_errors=True)  # The host's /etc is an overlay.
    (work() / "containerd.toml").write_text(CONTAINERD_CONFIG)
    start_daemon(
        f"containerd --config containerd.toml --address {RUNTIME} --root containerd", "successfully booted"
    )
    start_daemon(
        f"dockerd -H {SOCKET} --containerd {RUNTIME} --oom-score-adjust 0 --data-root {work()}/docker",
        "API listen on",
    )
    run("tar", "-cf", "image.tar", "bin", "etc", cwd=work())
    sleeps = 'CMD ["/bin/busybox", "sleep", "inf"]'
    docker = peers.installed("docker/docker")
    run(docker, "--config", work(), "-H", SOCKET, "import", "-c", sleeps, "image.tar", IMAGE, cwd=work())
