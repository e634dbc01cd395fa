"""HAProxy set up like a sidecar: one thread, TCP mode, mutual TLS 1.3, P-256 keys and AES-128-GCM."""

from pathlib import Path

from bench.checks import run
from bench.host import work
from bench.host.netns import Netns
from bench.mesh import SERVICE

# Sidecars make a whole handshake for every connection. Left to itself, HAProxy resumes sessions.
WHOLE, RESUMING = 9001, 9002

CONFIG = """\
global
  nbthread 1
  maxconn 1000
  tune.bufsize 65536
  {cache}
  ssl-default-bind-ciphersuites TLS_AES_128_GCM_SHA256
  ssl-default-server-ciphersuites TLS_AES_128_GCM_SHA256
defaults
  mode tcp
  timeout connect 5s
  timeout client 60s
  timeout server 60s
listen only
  bind {bind}
  server only {server}
"""
TLS = "ssl ssl-min-ver TLSv1.3 verify required ca-file ca.crt crt"


def make_certificates() -> None:
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    script = f"{request} -subj /CN=ca -keyout ca.key -out ca.crt"
    for name in ("api", "web"):
        script += f"; {request} -subj /CN={name} -CA ca.crt -CAkey ca.key -keyout key -out crt"
        script += f"; cat crt key > {name}.pem"
    run("sh", "-ec", script, cwd=work())


def start(program: Path, web: Netns, api: Netns, api_address: str) -> None:
    """Starts two pairs, which are entered in `web` at WHOLE and RESUMING."""
    make_certificates()
    for port in (WHOLE, RESUMING):
        inbound = f":{port} {TLS} api.pem"
        outbound = f"{api_address}:{port} {TLS} web.pem verifyhost api"
        cache = ""
        if port == WHOLE:
            inbound += " no-tls-tickets"
            outbound += " no-ssl-reuse"
            cache = "tune.ssl.cachesize 0"
        ends = ((api, inbound, f"127.0.0.1:{SERVICE}"), (web, f"127.0.0.1:{port}", outbound))
        for netns, bind, server in ends:
            (work() / "haproxy.cfg").write_text(CONFIG.format(cache=cache, bind=bind, server=server))
            with netns.entered():
                run(program, "-D", "-f", "haproxy.cfg", cwd=work())
