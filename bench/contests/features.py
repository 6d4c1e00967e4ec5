"""Window features for two key columns, with three windows and a label delay, from CSV to a CSV file.

Our side is the whole of `jam features`. The peer is pandas' rolling windows, with pyarrow to read and write, which is
far quicker than pandas' own writer. The two must agree on every feature.
"""

import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import JAM, jam
from contest import Contest, Sides

KEYS, WINDOWS, DELAY = ["card", "terminal"], (1, 7, 30), 7
FLAGS = f"--time at --key {','.join(KEYS)} --amount amount --label fraud --label-delay {DELAY}d".split()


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


def rolling(frame: pd.DataFrame) -> pd.DataFrame:
    added = {}
    for key in KEYS:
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
    # As jam does, since twice the digits take longer to write.
    return frame.assign(**{name: values.astype(np.float32) for name, values in added.items()})


def prepare(folder: Path, rows: int, is_sorted: bool = True, is_piped: bool = False) -> Iterator[Sides]:
    path = folder / f"{'sorted' if is_sorted else 'shuffled'}-{rows}.csv"
    ours, theirs = folder / "ours.csv", folder / "theirs.csv"
    if not path.exists():
        frame = payments(rows) if is_sorted else payments(rows).sample(frac=1, random_state=0)
        pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), path)

    def through_pipe() -> None:
        with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat, ours.open("wb") as out:
            subprocess.run([JAM, "features", "-", *FLAGS], stdin=cat.stdout, stdout=out, check=True)

    def peer() -> None:
        frame = pyarrow.csv.read_csv(path).to_pandas()
        frame = rolling(frame) if is_sorted else rolling(frame.sort_values("at")).sort_index()
        pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), theirs)

    def judge() -> None:
        found, expected = (pyarrow.csv.read_csv(file).to_pandas() for file in (ours, theirs))
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-5)

    yield Sides(through_pipe if is_piped else partial(jam, "features", path, *FLAGS, "--out", ours), peer, judge)


CONTESTS = [
    Contest(feature, "features", "pandas", sides, 5_000, 200_000, 2_000_000)
    for feature, sides in {
        "Window features": partial(prepare),
        "Window features of unsorted rows": partial(prepare, is_sorted=False),
        "Window features from a pipe": partial(prepare, is_piped=True),
    }.items()
]
