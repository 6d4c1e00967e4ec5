"""Measures what a coordinator and its shards spend, as the shards and the rows grow in number.

    bench/run scaling [--rows 4000000] [--agents 1 4 16 64 256]

All run on this machine, over TLS, with one thread for each agent, on 30 columns in Parquet. They share its cores, so
the figures are each process's processor time and not the clock's. A round's cost is the difference between a long
job and a job of one tree, over the extra rounds. It needs Linux.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet
from common import JAM, free_port
from shapes import Shape, draw

COLUMNS = 30
FILES = 16
TREES = 200
# With many agents on few cores, fewer rounds must do.
MOST_AGENT_ROUNDS = 5000

Process = subprocess.Popen[bytes]


def write_files(folder: Path, rows: int) -> list[Path]:
    files = [folder / f"part-{part:02}.parquet" for part in range(FILES)]
    for part, file in enumerate(files):
        table = draw(Shape(rows, COLUMNS), seed=0, part=part, rows=rows // FILES)
        pyarrow.parquet.write_table(table, file, row_group_size=65_536, use_dictionary=False)
    return files


def processor_seconds(process: Process) -> float:
    # The clock that clock_getcpuclockid gives, which Python does not wrap.
    return time.clock_gettime((~process.pid << 3) | 2)


def counter(process: Process, file: str, name: str) -> int:
    return int(re.findall(rf"{name}:\s+(\d+)", Path(f"/proc/{process.pid}/{file}").read_text())[0])


def peak_megabytes(process: Process) -> float:
    return counter(process, "status", "VmHWM") * 1024 / 1e6


@dataclass
class Cost:
    coordinator_seconds: float
    agent_seconds: np.ndarray
    bytes_in: int
    bytes_out: int
    round_trips: int
    rows: int


@dataclass
class Cluster:
    credentials: Path
    coordinator: Process
    agents: list[Process]

    def jam(self, *arguments: str) -> str:
        return subprocess.check_output([JAM, *arguments, "--credentials", self.credentials], text=True)

    def train(self, trees: int) -> Cost:
        def spent() -> tuple[np.ndarray, int]:
            seconds = np.array([processor_seconds(process) for process in [self.coordinator, *self.agents]])
            return seconds, counter(self.coordinator, "io", "wchar")

        before = spent()
        job = f"train --label label --name bench --learners joint-booster --meta none --set joint-booster.trees={trees}"
        summary = json.loads(self.jam(*job.split(), "--json"))
        after = spent()
        seconds, received = after[0] - before[0], sum(site["bytes_sent"] for site in summary["sites"])
        return Cost(seconds[0], seconds[1:], received, after[1] - before[1], summary["round_trips"], summary["rows"])


@contextmanager
def running(files: list[Path], agents: int) -> Iterator[Cluster]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start(*arguments: object) -> Process:
            process = stack.enter_context(subprocess.Popen([JAM, *map(str, arguments)], stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        coordinator = start("coordinator", "--state", folder / "hub", "--listen", f"127.0.0.1:{free_port()}")
        cluster = Cluster(folder / "hub/admin.pem", coordinator, [])
        while not cluster.credentials.exists():
            time.sleep(0.05)
        token = cluster.jam("invite", "lake", "--reusable").strip()
        for index in range(agents):
            flags = ["--invite", token, "--state", folder / str(index), "--shard", f"{index}/{agents}", "--threads", 1]
            cluster.agents.append(start("agent", *flags, "--data", *files))
        while cluster.jam("status").count(" connected") < agents:
            if any(agent.poll() is not None for agent in cluster.agents):
                raise SystemExit("an agent ended")
            time.sleep(0.1)
        yield cluster


def table_row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def measure_agents(files: list[Path], counts: list[int]) -> None:
    coordinator_rows = ["| Agents | Time (ms) | Received (kB) | Sent (kB) | Round trips | Peak (MB) |"]
    agent_rows = [f"| Agents | Rows each | One tree (s) | A round (ms) | Busiest, {TREES} trees (s) | Peak (MB) |"]
    for count in counts:
        trees = min(TREES, 1 + MOST_AGENT_ROUNDS // count)
        with running(files, count) as cluster:
            # The first job also pays for touching fresh memory.
            _, short, long = cluster.train(1), cluster.train(1), cluster.train(trees)
            peaks = peak_megabytes(cluster.coordinator), max(map(peak_megabytes, cluster.agents))
        rounds = trees - 1
        coordinator_rows.append(
            table_row(
                count,
                f"{(long.coordinator_seconds - short.coordinator_seconds) / rounds * 1e3:.1f}",
                f"{(long.bytes_in - short.bytes_in) / rounds / 1e3:,.0f}",
                f"{(long.bytes_out - short.bytes_out) / rounds / 1e3:,.0f}",
                f"{(long.round_trips - short.round_trips) / rounds:.1f}",
                f"{peaks[0]:.0f}",
            )
        )
        agent_rows.append(
            table_row(
                count,
                f"{long.rows // count:,}",
                f"{short.agent_seconds.mean():.3f}",
                f"{(long.agent_seconds - short.agent_seconds).mean() / rounds * 1e3:.2f}",
                f"{long.agent_seconds.max():.2f}" if trees == TREES else "",
                f"{peaks[1]:.0f}",
            )
        )
    print("The coordinator, in each round:", *coordinator_rows, "\nEach agent:", *agent_rows, sep="\n", flush=True)


def measure_rows(files: list[Path]) -> None:
    print("\nThe coordinator of 4 agents, over 20 trees:\n| Rows | Peak (MB) |")
    for count in (1, 4, FILES):
        with running(files[:count], 4) as cluster:
            print(table_row(f"{cluster.train(20).rows:,}", f"{peak_megabytes(cluster.coordinator):.0f}"), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--agents", type=int, nargs="+", default=[1, 4, 16, 64, 256])
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = write_files(Path(folder), flags.rows)
        measure_agents(files, flags.agents)
        measure_rows(files)


if __name__ == "__main__":
    main()
