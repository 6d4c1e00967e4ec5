"""What every benchmark needs."""

import os
import socket
import subprocess
from pathlib import Path

JAM = os.environ.get("JAM_BINARY", str(Path(__file__).resolve().parents[1] / "target/release/jam"))
EXAMPLES = Path(os.environ.get("JAM_EXAMPLES", Path(JAM).parent / "examples"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def jam(*arguments: object, cwd: Path | None = None) -> str:
    """Runs a command to its end, and returns what it printed."""
    done = subprocess.run([JAM, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"jam {' '.join(map(str, arguments))} failed:\n{done.stderr}")
    return done.stdout
