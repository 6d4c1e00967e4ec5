"""Times `jam features` beside pandas' rolling windows, and `jam watch` with each method.

    bench/run streams [--rows 1000000] [--repeats 3]

Our time is the whole command, from a CSV file to CSV that is discarded. pandas' is given twice: for its
windows alone on rows that are already in memory, and with reading and writing CSV through pyarrow, which is far quicker
than its own writer. The two must agree on every feature. Each time is the best of the repeats.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import JAM

WINDOWS, DELAY = (1, 7, 30), 7
FEATURES = f"--time at --amount amount --label fraud --label-delay {DELAY}d --key"
EXAMPLES = Path(__file__).resolve().parents[1] / "examples/make_streams.py"


def best(repeats: int, work: Callable[[], object]) -> float:
    def timed() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return min(timed() for _ in range(repeats))


def jam(folder: Path, line: str) -> None:
    subprocess.run([JAM, *line.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def payments(rows: int) -> pd.DataFrame:
    """Six months, with 200 payments a card and 100 a terminal."""
    random = np.random.default_rng(0)
    seconds = np.sort(random.choice(180 * 86_400, rows, replace=False)) + 1_700_000_000
    return pd.DataFrame(
        {
            "at": seconds.astype("datetime64[s]"),
            "card": 4_000_000_000_000_000 + random.integers(0, rows // 200, rows),
            "terminal": random.integers(0, rows // 100, rows),
            "amount": random.lognormal(3.5, 1, rows).round(2),
            "fraud": (random.random(rows) < 0.01).astype(int),
        }
    )


def rolling(frame: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    added = {}
    for key in keys:
        groups = frame.set_index("at").groupby(key)
        places = np.argsort(np.argsort(frame[key].to_numpy(), kind="stable"))

        def totals(days: int, column: str, groups: pd.api.typing.DataFrameGroupBy = groups) -> np.ndarray:
            window = groups[column].rolling(f"{days}D")
            return np.array([window.sum(), window.count()])

        gap = frame.groupby(key)["at"].diff().dt.total_seconds()
        added[f"{key}_seconds_since_last"] = gap.where(gap < max(WINDOWS) * 86_400)
        not_due = totals(DELAY, "fraud")
        for days in WINDOWS:
            amounts, count = totals(days, "amount")[:, places]
            frauds, labels = (totals(days + DELAY, "fraud") - not_due)[:, places]
            added[f"{key}_count_{days}d"] = count
            added[f"{key}_mean_{days}d"] = amounts / count
            added[f"{key}_ratio_{days}d"] = frame["amount"] * count / amounts
            added[f"{key}_fraud_rate_{days}d"] = frauds / np.where(labels > 0, labels, np.nan)
    return frame.assign(**added)


def through_files(path: Path, keys: list[str]) -> None:
    frame = rolling(pyarrow.csv.read_csv(path).to_pandas(), keys)
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame), pa.MockOutputStream())


def time_features(folder: Path, rows: int, keys: list[str], repeats: int) -> str:
    frame, path = payments(rows), folder / "payments.csv"
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame), path)
    line = f"features {path} {FEATURES} {','.join(keys)}"
    jam(folder, f"{line} --out features.csv")
    ours, theirs = pyarrow.csv.read_csv(folder / "features.csv").to_pandas(), rolling(frame, keys)
    for column in theirs.columns[5:]:
        np.testing.assert_allclose(ours[column].astype(float), theirs[column], rtol=1e-5, err_msg=column)
    our_time = best(repeats, partial(jam, folder, line))
    windows, whole = best(repeats, partial(rolling, frame, keys)), best(repeats, partial(through_files, path, keys))
    return (
        f"| {rows:,} | {len(keys)} | {our_time:.3f} | {rows * len(keys) / our_time / 1e6:.1f} "
        f"| {windows:.3f} | {whole:.3f} | {whole / our_time:.1f}x |"
    )


def time_watch(folder: Path, repeats: int) -> None:
    subprocess.run([sys.executable, EXAMPLES, folder], check=True)
    for name, copies in [("pump", 200), ("engines", 50), ("flights", 20)]:
        header, body = (folder / f"{name}.csv").read_text().split("\n", 1)
        (folder / f"{name}.csv").write_text(f"{header}\n{body * copies}")
    cases = {
        "fado, by card": "payments.csv --method fado --key card --columns amount",
        "fado, 160,000 columns": "clip.csv --ignore frame,fault --set fado.radius=8000 --set fado.step=1e6",
        "smooth": "pump.csv --method smooth --set smooth.prior=0.04",
        "account": "payments.csv --method account --key card --time at --columns amount --normal cards-may.csv",
        "signature, 64 columns": "engines.csv --method signature --normal engines-normal.csv",
        "foom": "flights.csv --method foom --columns mean,range --auxiliary vertical --normal flights-normal.csv",
    }
    print("\n| Method | Rows | Seconds, with fitting | Rows a second |\n|---|---|---|---|")
    for name, line in cases.items():
        rows = (folder / line.split()[0]).read_bytes().count(b"\n") - 1
        seconds = best(repeats, partial(jam, folder, f"watch {line}"))
        print(f"| {name} | {rows:,} | {seconds:.2f} | {float(f'{rows / seconds:.2g}'):,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| Rows | Keys | jam (s) | Million rows a second, per key | pandas' windows (s) | With CSV (s) | Ratio |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        both = ["card", "terminal"]
        for rows, keys in [(10_000, both), (arguments.rows, both[:1]), (arguments.rows, both)]:
            print(time_features(Path(name), rows, keys, arguments.repeats), flush=True)
        time_watch(Path(name), arguments.repeats)


if __name__ == "__main__":
    main()
