"""The throw-away host that every measurement runs on, as scripts/sandbox.sh makes it."""

import os
from pathlib import Path

HOST_IP = "192.0.2.10"
PEER_IP = "192.0.2.20"


def work() -> Path:
    """The host's scratch folder."""
    return Path(os.environ["WORK"])
