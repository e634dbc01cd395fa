"""A client of the agent's HTTP API."""

import contextlib
import http.client
import json
from typing import Any

TERMINAL = {"complete", "failed", "lost"}


def call_with_index(method: str, path: str, body: object = None) -> tuple[Any, str]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", 4646, timeout=60)) as agent:
        try:
            agent.request(method, path, None if body is None else json.dumps(body))
            answer = agent.getresponse()
            text = answer.read()
        except http.client.HTTPException as error:
            raise OSError(f"{method} {path}: {error!r}") from None
    if answer.status != 200:
        raise OSError(f"{method} {path}: {answer.status} {text[:200]!r}")
    return json.loads(text), answer.getheader("X-Nomad-Index", "0")


def call(method: str, path: str, body: object = None) -> Any:
    return call_with_index(method, path, body)[0]


def allocations(job: str) -> Any:
    return call("GET", f"/v1/job/{job}/allocations")


def host_ports(alloc: str) -> list[int]:
    shared = call("GET", f"/v1/allocation/{alloc}")["AllocatedResources"]["Shared"]
    return [port["Value"] for port in shared["Ports"]]
