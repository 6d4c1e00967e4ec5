"""Times reading a file into typed columns, beside pyarrow on the same cores.

    bench/run loading [--rows 1000000] [FILE...]

Our time is the whole of `jam describe`: starting, reading, and summarising each column. pyarrow's is its reading call
alone, in a warm process. Each is the best of five, taken in turn.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from common import JAM

REPEATS = 5


def generated(folder: Path, rows: int) -> Iterator[Path]:
    random = np.random.default_rng(0)

    def words(count: int) -> pa.Array:
        return pa.array([f"value-{n}" for n in range(count)]).take(random.integers(0, count, rows))

    seconds = np.sort(random.integers(1_700_000_000, 1_730_000_000, rows))
    tables = {
        "short-numbers": {f"x{n}": random.standard_normal(rows).round(4) for n in range(30)},
        "long-numbers": {f"x{n}": random.standard_normal(rows) for n in range(10)},
        "mixed": {"at": pa.array(seconds.astype("datetime64[s]"))}
        | {f"amount{n}": random.lognormal(4, 1, rows).round(2) for n in range(4)}
        | {f"count{n}": random.poisson(20, rows) for n in range(4)}
        | {f"kind{count}": words(count) for count in (2, 5, 12, 40, 200, 900)},
    }
    for name, columns in tables.items():
        pyarrow.csv.write_csv(pa.table(columns), folder / f"{name}.csv")
        yield folder / f"{name}.csv"
    pyarrow.parquet.write_table(pa.table(tables["mixed"]), folder / "mixed.parquet")
    yield folder / "mixed.parquet"


def timed(read: Callable[[], int]) -> tuple[float, int]:
    began = time.perf_counter()
    rows = read()
    return time.perf_counter() - began, rows


def compare(file: Path, threads: int) -> str:
    def ours() -> int:
        command = [JAM, "describe", str(file), "--json", "--threads", str(threads)]
        return int(json.loads(subprocess.check_output(command))["files"][0]["rows"])

    def theirs() -> int:
        if file.suffix == ".parquet":
            return int(pyarrow.parquet.read_table(file, use_threads=threads > 1).num_rows)
        return int(pyarrow.csv.read_csv(file, pyarrow.csv.ReadOptions(use_threads=threads > 1)).num_rows)

    pa.set_cpu_count(threads)
    runs = [(timed(ours), timed(theirs)) for _ in range(REPEATS)]
    (our_time, our_rows), (their_time, their_rows) = (min(side) for side in zip(*runs, strict=True))
    if our_rows != their_rows:
        raise SystemExit(f"{file}: jam read {our_rows} rows, and pyarrow {their_rows}")
    size = file.stat().st_size / 1e6
    return (
        f"| {file.name} | {size:.0f} | {threads} | {our_time:.3f} | {their_time:.3f} | {their_time / our_time:.1f}x |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "files", nargs="*", type=Path, help="comma-separated or Parquet files, in place of generated ones"
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    cores = pa.cpu_count()
    print("| File | MB | Threads | jam (s) | pyarrow (s) | Ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for file in arguments.files or generated(Path(folder), arguments.rows):
            for threads in sorted({1, cores}):
                print(compare(file, threads), flush=True)


if __name__ == "__main__":
    main()
