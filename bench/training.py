"""Times training and measures test log loss, beside peers that have all rows in one place. Keep the machine idle.

    bench/run [SHAPE...] [--peers lightgbm,xgboost,catboost] [--fixed]
    bench/run --files a.csv b.csv --test test.csv --label fraud [--ignore A,B]

Our time is the whole `jam train` command, with one agent process for each file. A peer's is reading the same files
with pyarrow and fitting, without its imports. By default each side decides its own number of trees; with --fixed all
grow 200 trees of depth 6.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import xgboost
from common import JAM
from shapes import SHAPES, Case, generated

Result = TypeVar("Result")
Predict = Callable[[pd.DataFrame], np.ndarray]
FIXED = ["--learners", "joint-booster", "--meta", "none"] + [
    f"--set=joint-booster.{setting}" for setting in ("trees=200", "depth=6", "leaves=64", "rate=0.1", "columns=1")
]


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def jam(*arguments: object) -> str:
    return subprocess.run([JAM, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def read(case: Case, files: list[Path], like: pd.DataFrame | None = None) -> pd.DataFrame:
    """Text columns and the label become categories: their own, or those of `like`."""
    options = pyarrow.csv.ConvertOptions(strings_can_be_null=True, column_types={case.label: pa.string()})
    tables = [pyarrow.csv.read_csv(file, convert_options=options) for file in files]
    rows = pa.concat_tables(tables, promote_options="permissive").to_pandas(strings_to_categorical=True)
    for name in rows.select_dtypes("category") if like is not None else []:
        rows[name] = rows[name].cat.set_categories(like[name].cat.categories)  # type: ignore[index]
    return rows.drop(columns=case.ignore)


def with_early_stopping(make: Callable[..., Any], fit: Callable[..., int], x: pd.DataFrame, y: np.ndarray) -> Predict:
    """Finds the number of trees on a fifth of the rows, then refits on all of them, as jam does."""
    held = np.random.default_rng(0).random(len(y)) < 0.2
    trees = fit(make(n_estimators=2000), x[~held], y[~held], [(x[held], y[held])])
    return make(n_estimators=max(1, round(1.1 * trees))).fit(x, y).predict_proba


def fit_lightgbm(x: pd.DataFrame, y: np.ndarray, fixed: bool) -> Predict:
    if fixed:
        return lightgbm.LGBMClassifier(n_estimators=200, max_depth=6, num_leaves=64, verbose=-1).fit(x, y).predict_proba

    def make(**more: Any) -> Any:
        settings = {"reg_lambda": 5, "min_child_samples": 10, "colsample_bytree": 0.6, "max_delta_step": 2}
        return lightgbm.LGBMClassifier(verbose=-1, **settings, **more)

    def fit(model: Any, x: pd.DataFrame, y: np.ndarray, held: list[Any]) -> int:
        stopping = lightgbm.early_stopping(30, verbose=False)
        return model.fit(x, y, eval_X=held[0][0], eval_y=held[0][1], callbacks=[stopping]).best_iteration_

    return with_early_stopping(make, fit, x, y)


def fit_xgboost(x: pd.DataFrame, y: np.ndarray, fixed: bool) -> Predict:
    def make(**more: Any) -> Any:
        return xgboost.XGBClassifier(learning_rate=0.1, max_depth=6, enable_categorical=True, **more)

    def fit(model: Any, x: pd.DataFrame, y: np.ndarray, held: list[Any]) -> int:
        return 1 + model.set_params(early_stopping_rounds=30).fit(x, y, eval_set=held, verbose=False).best_iteration

    return make(n_estimators=200).fit(x, y).predict_proba if fixed else with_early_stopping(make, fit, x, y)


def fit_catboost(x: pd.DataFrame, y: np.ndarray, fixed: bool) -> Predict:
    text = list(x.select_dtypes("category"))

    def with_codes(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**{name: rows[name].cat.codes for name in text})

    settings = {"iterations": 200, "depth": 6, "learning_rate": 0.1} if fixed else {}
    model = catboost.CatBoostClassifier(verbose=0, cat_features=text, allow_writing_files=False, **settings)
    model.fit(with_codes(x), y)
    return lambda rows: model.predict_proba(with_codes(rows))


PEERS = {"lightgbm": fit_lightgbm, "xgboost": fit_xgboost, "catboost": fit_catboost}


def compare(case: Case, peers: list[str], fixed: bool, folder: Path) -> None:
    model, scores = folder / "model.jam", folder / "scores.csv"
    flags = [*case.flags(), *(FIXED if fixed else []), "--out", model, "--json"]
    our_time, _ = timed(lambda: jam("train", *case.sites, *flags))
    our_loss = json.loads(jam("evaluate", model, case.test, "--json"))["log_loss"]
    our_scoring, _ = timed(lambda: jam("predict", model, case.sites[0], "--out", scores))

    def report(name: str, seconds: float, loss: float, scoring: float) -> None:
        cells = [case.name, name, f"{seconds:.2f}", f"{seconds / our_time:.1f}", f"{loss:.5f}", f"{scoring:.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)

    def run(peer: str) -> None:
        reading, train = timed(lambda: read(case, case.sites))
        labels = train[case.label].cat.codes.to_numpy()
        fitting, predict = timed(lambda: PEERS[peer](train.drop(columns=case.label), labels, fixed))
        test = read(case, [case.test], train)
        chances = predict(test.drop(columns=case.label))[np.arange(len(test)), test[case.label].cat.codes]

        def score() -> None:
            found = predict(read(case, case.sites[:1], train).drop(columns=case.label))
            pyarrow.csv.write_csv(pa.table({str(index): column for index, column in enumerate(found.T)}), scores)

        report(peer, reading + fitting, float(-np.log(chances.clip(1e-7)).mean()), timed(score)[0])

    report("jam", our_time, our_loss, our_scoring)
    for peer in filter(None, peers):
        run(peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", help=f"any of {', '.join(SHAPES)}; by default all but the last")
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("--fixed", action="store_true")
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
            compare(case, flags.peers.split(","), flags.fixed, Path(folder))


if __name__ == "__main__":
    main()
