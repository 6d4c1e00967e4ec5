"""Times training and measures test log loss, beside peers that have all rows in one place. Keep the machine idle.

    bench/run training [SHAPE...] [--peers lightgbm,xgboost,catboost] [--fixed] [--sums guarded]
    bench/run training --files a.csv b.csv --test test.csv --label fraud [--ignore A,B]

Our time is the whole `jam train` command, with one agent process for each file. A peer's is reading the same files
with pyarrow and fitting, without its imports. By default each side decides its own number of trees; with --fixed all
grow 200 trees of depth 6.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.csv
from boosters import FIXED, PEERS, fit, read, test_loss
from common import jam
from shapes import SHAPES, Case, generated

Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def compare(case: Case, peers: list[str], fixed: bool, sums: str, folder: Path) -> None:
    model, scores = folder / "model.jam", folder / "scores.csv"
    flags = [*case.flags(), *(FIXED if fixed else []), "--sums", sums, "--out", model, "--json"]
    our_time, _ = timed(lambda: jam("train", *case.sites, *flags))
    our_loss = json.loads(jam("evaluate", model, case.test, "--json"))["log_loss"]
    our_scoring, _ = timed(lambda: jam("predict", model, case.sites[0], "--out", scores))

    def report(name: str, seconds: float, loss: float, scoring: float) -> None:
        cells = [case.name, name, f"{seconds:.2f}", f"{seconds / our_time:.1f}", f"{loss:.5f}", f"{scoring:.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)

    def run(peer: str) -> None:
        seconds, (train, predict) = timed(lambda: fit(peer, case, fixed))

        def score() -> None:
            found = predict(read(case, case.sites[:1], train).drop(columns=case.label))
            pyarrow.csv.write_csv(pa.table({str(index): column for index, column in enumerate(found.T)}), scores)

        report(peer, seconds, test_loss(case, train, predict), timed(score)[0])

    report("jam", our_time, our_loss, our_scoring)
    for peer in filter(None, peers):
        run(peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", help=f"any of {', '.join(SHAPES)}; by default all but the last")
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("--fixed", action="store_true")
    parser.add_argument("--sums", choices=["exact", "guarded"], default="exact")
    parser.add_argument("--sites", type=int, default=4, help="among which generated rows are divided")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--files", type=Path, nargs="+", help="CSV files, one for each site")
    parser.add_argument("--test", type=Path)
    parser.add_argument("--label")
    parser.add_argument("--ignore", default="")
    flags = parser.parse_args()
    if flags.files and not (flags.test and flags.label):
        parser.error("--files needs --test and --label")
    if unknown := set(flags.shapes) - set(SHAPES) | set(flags.peers.split(",")) - {"", *PEERS}:
        parser.error(f"unknown shapes or peers: {', '.join(sorted(unknown))}")

    print("| Data | Trainer | Seconds | Times jam's | Test log loss | Seconds to score one site's file |")
    print("|---|---|--:|--:|--:|--:|")
    for name in [flags.test.parent.name] if flags.files else flags.shapes or list(SHAPES)[:-1]:
        with tempfile.TemporaryDirectory() as folder:
            if flags.files:
                case = Case(name, flags.files, flags.test, flags.label, list(filter(None, flags.ignore.split(","))))
            else:
                case = generated(name, Path(folder), flags.sites, flags.seed)
            compare(case, flags.peers.split(","), flags.fixed, flags.sums, Path(folder))


if __name__ == "__main__":
    main()
