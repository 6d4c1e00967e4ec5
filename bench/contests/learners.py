"""Each learner beside its namesake in scikit-learn, or the nearest one. The figures are test accuracy.

Both sides read a CSV file of scikit-learn's generated clusters, fit, read as many test rows, and write their scores.
The peer reads and writes with pyarrow. Both have their defaults and every core, except that ensembles have the same
members. At the large size the cheap learners of ours fit on a sample (docs/learners.md), and the peers on every row.

- Command line: the whole of `jam train --meta none` and of `jam predict`, so three processes, gRPC and a model file.
- Library: the same work by jam's crates, in a process that is already running (api/examples/timed.rs). With
  JAM_BINARY set, JAM_EXAMPLES names the folder of the built examples.
"""

import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pyarrow as pa
import pyarrow.csv
from common import EXAMPLES, jam
from contest import Contest, Sides
from sklearn import ensemble, linear_model, svm
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

COLUMNS, SEED = 24, 11


@dataclass(frozen=True)
class Pair:
    learner: str
    peer: Any
    # As many rows as the peer fits in a few seconds.
    large: int = 50_000
    scales: bool = False
    settings: tuple[str, ...] = ()
    # Below the peer's accuracy by more than this, we no longer did the same job.
    most_shortfall: float = 0.05

    def assignments(self) -> list[str]:
        return [f"{self.learner}.{setting}" for setting in self.settings]


def tree(**settings: Any) -> DecisionTreeClassifier:
    return DecisionTreeClassifier(random_state=0, **settings)


STUMPS = ensemble.AdaBoostClassifier(random_state=0)
CHEAP = [
    Pair("bayes", GaussianNB(), 500_000),
    Pair("logistic", linear_model.LogisticRegression(), 500_000, scales=True),
    Pair("perceptron", linear_model.Perceptron(), 500_000, scales=True),
    Pair("linear-machine", linear_model.Perceptron(), 500_000, scales=True),
    Pair("svm", svm.LinearSVC(), 500_000, scales=True),
]
OTHERS = [
    *(Pair(name, tree()) for name in ("tree", "cart")),
    Pair("c45", tree(criterion="entropy")),
    # ID3 cuts every number into tenths, which uses its rows up in a few tests.
    Pair("id3", tree(criterion="entropy"), most_shortfall=0.15),
    Pair("rules", tree(max_leaf_nodes=50)),
    Pair("forest", ensemble.RandomForestClassifier(n_jobs=-1, random_state=0), 20_000),
    Pair("booster", lightgbm.LGBMClassifier(verbose=-1), 500_000, settings=("trees=100",)),
    Pair("knn", KNeighborsClassifier(n_jobs=-1), scales=True),
    Pair("mlp", MLPClassifier(random_state=0), 20_000, scales=True),
    Pair("svm-rbf", svm.SVC(), 10_000, scales=True),
    Pair(
        "bagging:cart",
        ensemble.BaggingClassifier(n_jobs=-1, random_state=0),
        20_000,
        settings=("members=10", "alpha=0"),
    ),
    Pair("boost3:cart", ensemble.AdaBoostClassifier(tree(min_samples_leaf=5), n_estimators=3), 20_000),
    Pair("adaboost-m1:cart", STUMPS, 20_000, settings=("depth=1",)),
    # M2 reweights by its members' chances, so it moves far less in each round than a vote of stumps does.
    Pair("adaboost-m2:cart", STUMPS, 20_000, settings=("depth=1",), most_shortfall=0.15),
]


def clusters(folder: Path, rows: int) -> Path:
    """A folder with train.csv and test.csv."""
    folder = folder / str(rows)
    if not (folder / "test.csv").exists():
        folder.mkdir(exist_ok=True)
        x, y = make_classification(2 * rows, COLUMNS, n_informative=10, flip_y=0.05, random_state=SEED)
        table = pa.table({**{f"x{i}": column.round(4) for i, column in enumerate(x.T)}, "label": y})
        pyarrow.csv.write_csv(table.slice(0, rows), folder / "train.csv")
        pyarrow.csv.write_csv(table.slice(rows), folder / "test.csv")
    return folder


def sides(pair: Pair, folder: Path, ours: Callable[[], object]) -> Sides:
    def read(name: str) -> tuple[np.ndarray, np.ndarray]:
        *columns, label = (column.to_numpy() for column in pyarrow.csv.read_csv(folder / name).columns)
        return np.array(columns).T, label

    def peer() -> None:
        (x, y), (test, _) = read("train.csv"), read("test.csv")
        model = (make_pipeline(StandardScaler(), pair.peer) if pair.scales else pair.peer).fit(x, y)
        # Those without probabilities give margins, and are not charged for calibrating them.
        has_chances = hasattr(model, "predict_proba")
        scores = model.predict_proba(test)[:, 1] if has_chances else model.decision_function(test)
        predictions = (scores > (0.5 if has_chances else 0)).astype(int)
        pyarrow.csv.write_csv(pa.table({"prediction": predictions, "p_1": scores}), folder / "peer.csv")

    def judge() -> str:
        labels = read("test.csv")[1]
        predictions = (pyarrow.csv.read_csv(folder / name)["prediction"] for name in ("scores.csv", "peer.csv"))
        own, theirs = (np.mean(each.to_numpy() == labels) for each in predictions)
        if own < theirs - pair.most_shortfall:
            raise SystemExit(f"{pair.learner} has an accuracy of {own}, and its peer {theirs}")
        return f"{own:.3f} / {theirs:.3f}"

    return Sides(ours, peer, judge)


def commands(pair: Pair, folder: Path, rows: int) -> Iterator[Sides]:
    folder, flags = clusters(folder, rows), [f"--set={assignment}" for assignment in pair.assignments()]

    def ours() -> None:
        jam(
            "train",
            "train.csv",
            "--label=label",
            "--learners",
            pair.learner,
            "--meta=none",
            "--out=m.jam",
            *flags,
            cwd=folder,
        )
        jam("predict", "m.jam", "test.csv", "--out=scores.csv", cwd=folder)

    yield sides(pair, folder, ours)


def library(pair: Pair, folder: Path, rows: int) -> Iterator[Sides]:
    folder, command = clusters(folder, rows), [str(EXAMPLES / "timed"), pair.learner, *pair.assignments()]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:

        def ours() -> None:
            assert process.stdin and process.stdout
            process.stdin.write(b"\n")
            if not process.stdout.readline():
                raise SystemExit(f"the library failed to fit {pair.learner}")

        yield sides(pair, folder, ours)


def contest(pair: Pair, interface: str, prepare: Callable[..., Iterator[Sides]]) -> Contest:
    peer = type(pair.peer).__name__
    return Contest(f"`{pair.learner}`", interface, peer, partial(prepare, pair), 5_000, pair.large, 500_000)


CONTESTS = [contest(pair, "command line", commands) for pair in CHEAP + OTHERS]
CONTESTS += [contest(pair, "library", library) for pair in CHEAP]
