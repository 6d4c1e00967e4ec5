"""Times each learner beside its namesake in scikit-learn, from CSV files to a CSV file of scores.
Keep the machine idle.

    bench/run learners [LEARNER...] [--rows 5000,200000] [--data clusters|steps] [--cache FILE]

Both sides read one file of training rows, fit, read as many test rows, and write their probabilities.

- Peer: pyarrow's reader, scikit-learn and pyarrow's writer, in a Python that is already running and has imported them.
- Library: the same work by jam's crates, in a process that is already running (learn/examples/timed.rs).
- Commands: the whole of `jam train --meta none`, with its agent process, gRPC and model file, and of `jam predict`.

Each ratio is the peer's time over ours. Each side has its defaults and every core, except that ensembles have the same
members. A time is the shortest of up to 15 runs, and what takes over half a second runs once. With JAM_BINARY set,
JAM_EXAMPLES names the folder of the built examples.
"""

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from common import EXAMPLES, JAM
from shapes import Shape, draw
from sklearn import ensemble, linear_model, svm
from sklearn.datasets import make_classification
from sklearn.kernel_approximation import RBFSampler
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

COLUMNS = 20
# Runs are repeated until they have taken this long.
SECONDS = 0.5


def scaled(*steps: Any) -> Any:
    return make_pipeline(StandardScaler(), *steps)


@dataclass(frozen=True)
class Pair:
    learner: str
    peer: str
    make: Callable[[], Any]
    settings: tuple[str, ...] = ()
    most_rows: int = 10**9


PAIRS = [
    Pair("tree", "DecisionTreeClassifier", lambda: DecisionTreeClassifier(random_state=0)),
    Pair("cart", "DecisionTreeClassifier", lambda: DecisionTreeClassifier(random_state=0)),
    Pair("forest", "RandomForestClassifier", lambda: ensemble.RandomForestClassifier(n_jobs=-1, random_state=0)),
    Pair("bayes", "GaussianNB", GaussianNB),
    Pair("knn", "KNeighborsClassifier", lambda: scaled(KNeighborsClassifier(n_jobs=-1))),
    Pair("logistic", "LogisticRegression", lambda: scaled(linear_model.LogisticRegression())),
    Pair("perceptron", "Perceptron", lambda: scaled(linear_model.Perceptron())),
    Pair("mlp", "MLPClassifier", lambda: scaled(MLPClassifier(random_state=0))),
    Pair("svm", "LinearSVC", lambda: scaled(svm.LinearSVC())),
    Pair(
        "svm-rbf",
        "RBFSampler, LinearSVC",
        lambda: scaled(RBFSampler(gamma="scale", n_components=1000, random_state=0), svm.LinearSVC()),
    ),
    # The exact kernel's time grows with the square of the rows.
    Pair("svm-rbf", "SVC", lambda: scaled(svm.SVC()), most_rows=20_000),
    Pair(
        "bagging:cart",
        "BaggingClassifier",
        lambda: ensemble.BaggingClassifier(n_jobs=-1, random_state=0),
        ("members=10", "alpha=0"),
    ),
    Pair("adaboost-m1:cart", "AdaBoostClassifier", lambda: ensemble.AdaBoostClassifier(random_state=0), ("depth=1",)),
]


@dataclass
class Result:
    seconds: float
    accuracy: float
    roc_auc: float


def tables(data: str, rows: int, seed: int) -> tuple[pa.Table, pa.Table]:
    """`clusters` is scikit-learn's own generator, with even classes; in `steps` a tenth of the rows are positive."""
    if data == "steps":
        return draw(Shape(rows, COLUMNS), seed, 1, rows), draw(Shape(rows, COLUMNS), seed, 0, rows)
    x, y = make_classification(2 * rows, COLUMNS, n_informative=10, flip_y=0.05, random_state=seed)
    table = pa.table({**{f"x{i}": column.round(4) for i, column in enumerate(x.T)}, "label": y})
    return table.slice(0, rows), table.slice(rows)


def shortest(run: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < SECONDS and len(times) < 15:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def judged(seconds: float, folder: Path, labels: np.ndarray) -> Result:
    scores = pyarrow.csv.read_csv(folder / "scores.csv")
    accuracy = np.mean(scores["prediction"].to_numpy() == labels)
    return Result(seconds, float(accuracy), float(roc_auc_score(labels, scores["p_1"].to_numpy())))


def library(pair: Pair, folder: Path, labels: np.ndarray) -> Result:
    command = [str(EXAMPLES / "timed"), pair.learner, *(f"{pair.learner}.{setting}" for setting in pair.settings)]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:

        def run() -> None:
            assert process.stdin and process.stdout
            process.stdin.write(b"\n")
            if not process.stdout.readline():
                raise SystemExit(f"the library failed to fit {pair.learner}")

        return judged(shortest(run), folder, labels)


def commands(pair: Pair, folder: Path, labels: np.ndarray) -> Result:
    train = ["train", "train.csv", "--label", "label", "--learners", pair.learner, "--meta", "none", "--out", "m.jam"]
    train += [f"--set={pair.learner}.{setting}" for setting in pair.settings]

    def run() -> None:
        for arguments in train, ["predict", "m.jam", "test.csv", "--out", "scores.csv"]:
            subprocess.run([JAM, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)

    return judged(shortest(run), folder, labels)


def theirs(pair: Pair, folder: Path, labels: np.ndarray) -> Result:
    def read(name: str) -> tuple[np.ndarray, np.ndarray]:
        *columns, label = (column.to_numpy() for column in pyarrow.csv.read_csv(folder / name).columns)
        return np.array(columns).T, label

    def run() -> None:
        (x, y), (test, _) = read("train.csv"), read("test.csv")
        model = pair.make().fit(x, y)
        # Those without probabilities give margins, and are not charged for calibrating them.
        has_chances = hasattr(model, "predict_proba")
        scores = model.predict_proba(test)[:, 1] if has_chances else model.decision_function(test)
        predictions = (scores > (0.5 if has_chances else 0)).astype(int)
        pyarrow.csv.write_csv(pa.table({"prediction": predictions, "p_1": scores}), folder / "scores.csv")

    return judged(shortest(run), folder, labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("learners", nargs="*", help="by default all")
    parser.add_argument("--rows", default="5000,200000")
    parser.add_argument("--data", choices=["clusters", "steps"], default="clusters")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="keeps the peers' figures, so that a later run times only jam")
    flags = parser.parse_args()
    if unknown := set(flags.learners) - {pair.learner for pair in PAIRS}:
        parser.error(f"no peer for {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    cache = json.loads(flags.cache.read_text()) if flags.cache and flags.cache.exists() else {}

    header = ["Peer's ms", "Library's ms", "Library ratio", "Commands' ms", "Commands ratio"]
    header += ["Accuracy", "Peer's", "AUC", "Peer's"]
    print(f"| Rows | Learner | Peer | {' | '.join(header)} |")
    print("|--:|---|---|" + "--:|" * len(header))
    for rows in map(int, flags.rows.split(",")):
        with tempfile.TemporaryDirectory() as name:
            folder, (train, test) = Path(name), tables(flags.data, rows, flags.seed)
            pyarrow.csv.write_csv(train, folder / "train.csv")
            pyarrow.csv.write_csv(test, folder / "test.csv")
            labels = test["label"].to_numpy()
            pairs = [p for p in PAIRS if rows <= p.most_rows and p.learner in (flags.learners or [p.learner])]
            # All of ours come first, since a peer's threads spin on for a while after it.
            ours = [(pair, library(pair, folder, labels), commands(pair, folder, labels)) for pair in pairs]
            for pair, linked, called in ours:
                if abs(linked.roc_auc - called.roc_auc) > 0.01:
                    raise SystemExit(f"the library and the commands disagree on {pair.learner}")
                key = f"{pair.peer} {flags.data} {rows} {flags.seed}"
                if key not in cache:
                    cache[key] = asdict(theirs(pair, folder, labels))
                if flags.cache:
                    flags.cache.write_text(json.dumps(cache))
                peer = Result(**cache[key])
                cells = [f"{rows:,}", f"`{pair.learner}`", pair.peer, f"{1000 * peer.seconds:,.1f}"]
                for own in linked, called:
                    cells += [f"{1000 * own.seconds:,.1f}", f"{peer.seconds / own.seconds:.1f}"]
                cells += [f"{figure:.3f}" for figure in (called.accuracy, peer.accuracy, called.roc_auc, peer.roc_auc)]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
