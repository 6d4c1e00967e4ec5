"""What every benchmark needs."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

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


@contextlib.contextmanager
def running(command: list[Any], port: int | None = None, **options: Any) -> Iterator[int]:
    """Yields the process's id, once it listens if it has a port."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            while port:
                if process.poll() is not None:
                    sys.exit(f"{command} ended with status {process.returncode}")
                with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.01)
            yield process.pid
        finally:
            process.terminate()
