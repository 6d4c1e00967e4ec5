"""Trains on one site's generated rows, and records the time and the agent's peak memory. Keep the machine idle.

    bench/run memory [--rows 50000000] [--columns 30] [--data FOLDER] [-- FLAG...]

The rows are distinct, and are written as Parquet parts, 4 bytes a cell. With --data they stay in that folder for the
next run. The agent needs as much room again in TMPDIR. Flags after `--` go to `jam train`.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow.parquet
from common import JAM
from shapes import CHUNK_ROWS, TEST_ROWS, Shape, draw


def write_part(path: Path, shape: Shape, part: int, rows: int) -> None:
    if not path.exists():
        partial = path.parents[1] / f"{part}.partial"
        pyarrow.parquet.write_table(draw(shape, 0, part, rows), partial, use_dictionary=False, compression="none")
        partial.rename(path)


def generate(folder: Path, shape: Shape) -> tuple[Path, Path]:
    """In other processes, since a child's peak memory starts from its parent's."""
    site, test = (folder / f"{name}-{shape.rows}x{shape.columns}" for name in ("rows", "test"))
    parts = [(test / "0.parquet", shape, 0, TEST_ROWS)] + [
        (site / f"{part:04}.parquet", shape, part, min(CHUNK_ROWS, shape.rows - start))
        for part, start in enumerate(range(0, shape.rows, CHUNK_ROWS), 1)
    ]
    for made in (site, test):
        made.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        for written in [pool.submit(write_part, *part) for part in parts]:
            written.result()
    return site, test


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument("--columns", type=int, default=30)
    parser.add_argument("--data", type=Path)
    parser.add_argument("flags", nargs="*")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        site, test = generate(arguments.data or Path(scratch), Shape(arguments.rows, arguments.columns))
        model = Path(scratch) / "model.jam"
        start = time.perf_counter()
        command = [JAM, "train", str(site), "--label", "label", "--out", str(model), *arguments.flags]
        # The peak is that of the largest process, which is the agent.
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        seconds, peak = time.perf_counter() - start, usage.ru_maxrss * 1024
        if status:
            raise SystemExit("jam train failed")
        figures = json.loads(subprocess.check_output([JAM, "evaluate", str(model), str(test), "--json"]))
    print(
        f"{arguments.rows:,} x {arguments.columns}: {seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, "
        f"peak {peak / 1e6:,.0f} MB ({peak / arguments.rows:.0f} bytes a row), test log loss {figures['log_loss']:.4f}"
    )


if __name__ == "__main__":
    main()
