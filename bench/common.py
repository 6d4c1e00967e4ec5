"""What every benchmark needs."""

import os
import socket
from pathlib import Path

JAM = os.environ.get("JAM_BINARY", str(Path(__file__).resolve().parents[1] / "target/release/jam"))
EXAMPLES = Path(os.environ.get("JAM_EXAMPLES", Path(JAM).parent / "examples"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
