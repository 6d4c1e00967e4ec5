"""The commands that use a model. Both sides start from a model's file and a CSV file, and write their output.

Our booster and the peers' have 200 trees of depth 6, or with 20 classes 30 rounds. The rows have 24 numbers, some with
gaps, and a category. "Fastest booster" is whichever of LightGBM, XGBoost and CatBoost is quickest at that job on a
sample of the rows. CatBoost's trees are symmetric, with 6 tests each where the others have up to 63.

A size is a number of rows, unless the feature says what it counts.

- `predict`: the peer writes each row's class and probabilities, and for reasons the strongest of its TreeSHAP values.
- `evaluate`, `thresholds` and `report`: scikit-learn works on the peer's scores, and matplotlib draws the curves. They
  give no intervals, drift or reasons, which we do.
- `export`: CatBoost loads its model and saves it as ONNX.
- `inspect`: LightGBM loads its model, and prints how often it tests each column, and its first tree.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from timeit import repeat
from typing import Any

import catboost
import lightgbm
import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.csv
import xgboost
from common import jam
from contest import Contest, Sides
from fitted import LIBRARIES, Problem, matrix
from matplotlib.figure import Figure
from sklearn import calibration, metrics

FASTEST = "fastest booster"
# The rows on which the libraries are tried.
SAMPLE_ROWS, SAMPLE_ROWS_FOR_REASONS = 50_000, 1_000


def catboost_model(file: Path) -> catboost.CatBoostClassifier:
    return catboost.CatBoostClassifier().load_model(file)


def probabilities(library: str, model: Path, x: np.ndarray) -> np.ndarray:
    if library == "CatBoost":
        return catboost_model(model).predict_proba(x)
    if library == "LightGBM":
        found = np.asarray(lightgbm.Booster(model_file=model).predict(x))
    else:
        found = xgboost.Booster(model_file=model).inplace_predict(x)
    return found if found.ndim == 2 else np.column_stack([1 - found, found])


def contributions(library: str, model: Path, x: np.ndarray) -> np.ndarray:
    """Of two classes. The last column is the baseline."""
    if library == "CatBoost":
        return catboost_model(model).get_feature_importance(catboost.Pool(x), type="ShapValues")
    if library == "LightGBM":
        return np.asarray(lightgbm.Booster(model_file=model).predict(x, pred_contrib=True))
    return xgboost.Booster(model_file=model).predict(xgboost.DMatrix(x), pred_contribs=True)


@cache
def fastest(problem: Problem, rows: int, job: Callable[[str, Path, np.ndarray], np.ndarray]) -> tuple[str, Path]:
    x, models = matrix(problem.table(rows, 1)), {library: problem.peer(library) for library in LIBRARIES}
    tries = {library: partial(job, library, model, x) for library, model in models.items()}
    library = min(tries, key=lambda library: min(repeat(tries[library], number=1, repeat=2)))
    return library, models[library]


def peer_predict(library: str, model: Path, rows: Path, reasons: int, out: Path) -> None:
    table, columns = pyarrow.csv.read_csv(rows), {}
    if reasons:
        parts = contributions(library, model, matrix(table))
        scores = 1 / (1 + np.exp(-parts.sum(axis=1)))
        chances, names = np.column_stack([1 - scores, scores]), pa.array(table.column_names)
        for rank, places in enumerate(np.argsort(-np.abs(parts[:, :-1]))[:, :reasons].T, 1):
            columns[f"reason_{rank}"] = names.take(places)
            columns[f"contribution_{rank}"] = parts[np.arange(len(parts)), places].astype(np.float32)
    else:
        chances = probabilities(library, model, matrix(table))
    by_class = {f"p_{number}": column for number, column in enumerate(chances.T.astype(np.float32))}
    pyarrow.csv.write_csv(pa.table({"prediction": chances.argmax(axis=1), **by_class, **columns}), out)


def agree(name: str, ours: float, peers: float, within: float) -> str:
    if not abs(ours - peers) <= within:
        raise AssertionError(f"our {name} is {ours}, and the peer's {peers}")
    return f"{name} {ours:.2f} / {peers:.2f}"


def predict(problem: Problem, model: Path, count: int, reasons: int = 0) -> Iterator[Sides]:
    rows, outs = problem.rows(count), [problem.folder / f"{side}.csv" for side in ("ours", "peer")]
    job, sample = (contributions, SAMPLE_ROWS_FOR_REASONS) if reasons else (probabilities, SAMPLE_ROWS)
    library, peer_model = fastest(problem, min(count, sample // problem.classes * 2), job)

    def judge() -> str:
        labels, tables = pyarrow.csv.read_csv(rows)["label"].to_numpy(), [pyarrow.csv.read_csv(out) for out in outs]
        chances = [np.array([table[f"p_{number}"] for number in range(problem.classes)]) for table in tables]
        ours, peers = (-np.log(each[labels, np.arange(count)].clip(1e-7)).mean() for each in chances)
        losses = agree("log loss", ours, peers, 0.25 * peers)
        if reasons:
            same = np.mean(tables[0]["reason_1"].to_numpy() == tables[1]["reason_1"].to_numpy())
            if same < 0.3:
                raise AssertionError(f"the first reason is the peer's in only {same:.0%} of the rows")
            return f"{library}, same first reason {same:.0%}"
        return f"{library}, {losses}"

    yield Sides(
        lambda: jam("predict", model, rows, "--reasons", reasons, "--out", outs[0]),
        lambda: peer_predict(library, peer_model, rows, reasons, outs[1]),
        judge,
    )


def with_booster(folder: Path, count: int, reasons: int = 0, columns: int = 24) -> Iterator[Sides]:
    problem = Problem(folder, columns)
    return predict(problem, problem.booster(), count, reasons)


def with_stack(folder: Path, count: int, reasons: int = 0) -> Iterator[Sides]:
    return predict(Problem(folder), Problem(folder).stack(), count, reasons)


def with_classes(folder: Path, count: int, classes: int = 20) -> Iterator[Sides]:
    problem = Problem(folder, classes=classes, rounds=30)
    return predict(problem, problem.booster(), count)


def peer_scores(problem: Problem, count: int) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
    """Gives the rows' labels, and their scores."""
    rows, peer = problem.rows(count), fastest(problem, min(count, SAMPLE_ROWS), probabilities)

    def score() -> tuple[np.ndarray, np.ndarray]:
        table = pyarrow.csv.read_csv(rows)
        return table["label"].to_numpy(), probabilities(*peer, matrix(table))[:, 1]

    return score


def evaluate(folder: Path, count: int) -> Iterator[Sides]:
    problem, found = Problem(folder), dict[str, Any]()
    model, rows, score = problem.booster(), problem.rows(count), peer_scores(problem, count)

    def peer() -> None:
        labels, scores = score()
        figures = metrics.roc_auc_score, metrics.average_precision_score, metrics.log_loss, metrics.brier_score_loss
        found["peer"] = [figure(labels, scores) for figure in figures], metrics.confusion_matrix(labels, scores > 0.5)

    yield Sides(
        lambda: found.update(ours=jam("evaluate", model, rows, "--json")),
        peer,
        lambda: agree("AUC", json.loads(found["ours"])["roc_auc"], found["peer"][0][0], 0.05),
    )


def thresholds(folder: Path, count: int) -> Iterator[Sides]:
    problem, found = Problem(folder), dict[str, str]()
    model, rows, score = problem.booster(), problem.rows(count), peer_scores(problem, count)
    flags = "--review-fpr=5%", "--block-fpr=1%", "--out", folder / "revised.jam", "--json"

    def peer() -> None:
        rates, _, cuts = metrics.roc_curve(*score(), drop_intermediate=False)
        review, block = cuts[np.searchsorted(rates, [0.05, 0.01], side="right") - 1]
        found["peer"] = json.dumps({"review": float(review), "block": float(block)})

    def judge() -> str:
        jam("predict", model, rows, "--out", folder / "ours.csv")
        labels, peers = score()
        rates = []
        for side, scores in ("ours", pyarrow.csv.read_csv(folder / "ours.csv")["score"].to_numpy()), ("peer", peers):
            cuts = json.loads(found[side])
            rates.append([100 * np.mean(scores[labels == 0] >= cuts[name]) for name in ("review", "block")])
        return ", ".join(
            agree(f"% to {name}", own, other, 0.3) for name, own, other in zip(("review", "block"), *rates, strict=True)
        )

    yield Sides(lambda: found.update(ours=jam("thresholds", model, "--on", rows, *flags)), peer, judge)


def report(folder: Path, count: int) -> Iterator[Sides]:
    problem, ours, peers = Problem(folder), folder / "report.html", folder / "report.svg"
    model, rows, score = problem.booster(), problem.rows(count), peer_scores(problem, count)

    def peer() -> None:
        (labels, scores), figure = score(), Figure()
        left, right = figure.subplots(1, 2)
        precision, recall, _ = metrics.precision_recall_curve(labels, scores, drop_intermediate=True)
        left.plot(recall, precision)
        right.plot(*calibration.calibration_curve(labels, scores, n_bins=10)[::-1])
        figure.savefig(peers)

    def judge() -> None:
        if f"{count:,} rows" not in ours.read_text() or not all("<path" in out.read_text() for out in (ours, peers)):
            raise AssertionError("a report lacks its rows or its curves")

    yield Sides(lambda: jam("report", model, rows, "--out", ours), peer, judge)


def export(folder: Path, trees: int) -> Iterator[Sides]:
    problem, ours, peers = replace(Problem(folder), rounds=trees), folder / "ours.onnx", folder / "peer.onnx"
    model, peer_model = problem.booster(), problem.peer("CatBoost")

    def judge() -> str:
        table = problem.table(5_000, 1)
        columns = {name: table[name].to_numpy()[:, None] for name in table.column_names[:-1]}
        feed = {name: cells if name == "merchant" else cells.astype(np.float32) for name, cells in columns.items()}
        own = onnxruntime.InferenceSession(ours).run(["probabilities"], feed)[0][:, 1]
        other = onnxruntime.InferenceSession(peers).run(["probabilities"], {"features": matrix(table)})[0]
        areas = [metrics.roc_auc_score(table["label"], scores) for scores in (own, [row[1] for row in other])]
        return agree("AUC", areas[0], areas[1], 0.05)

    yield Sides(
        lambda: jam("export", model, "--onnx", ours),
        lambda: catboost_model(peer_model).save_model(peers, format="onnx"),
        judge,
    )


def inspect(folder: Path, trees: int) -> Iterator[Sides]:
    problem, found = replace(Problem(folder), rounds=trees), dict[str, str]()
    model, peer_model = problem.booster(), problem.peer("LightGBM")

    def peer() -> None:
        booster = lightgbm.Booster(model_file=peer_model)
        tests, first = booster.feature_importance().tolist(), booster.dump_model(num_iteration=1)["tree_info"]
        found["peer"] = json.dumps({"trees": booster.num_trees(), "tests": tests, "first": first})

    def judge() -> None:
        if f"{json.loads(found['peer'])['trees']} trees" not in found["ours"]:
            raise AssertionError("the two describe different numbers of trees")

    yield Sides(lambda: found.update(ours=jam("inspect", model)), peer, judge)


def command(feature: str, peer: str, prepare: Callable[[Path, int], Iterator[Sides]], *sizes: int) -> Contest:
    small, large, *largest = sizes
    return Contest(feature, "command", peer, prepare, small, large, max([large, *largest]))


CONTESTS = [
    command("`predict`, booster", FASTEST, with_booster, 1_000, 1_000_000),
    command("`predict`, default stack", FASTEST, with_stack, 1_000, 1_000_000),
    command("`predict`, 20 classes", FASTEST, with_classes, 1_000, 300_000),
    command("`predict`, by classes", FASTEST, lambda folder, size: with_classes(folder, 30_000, size), 2, 20),
    command("`predict`, by columns", FASTEST, lambda folder, size: with_booster(folder, 30_000, 0, size), 24, 240),
    command("`predict --reasons 3`, booster", FASTEST, partial(with_booster, reasons=3), 1_000, 100_000),
    command("`predict --reasons 3`, default stack", FASTEST, partial(with_stack, reasons=3), 1_000, 30_000),
    command("`predict`, by reasons", FASTEST, lambda folder, size: with_booster(folder, 10_000, size), 2, 20),
    command("`evaluate`", f"{FASTEST}, scikit-learn", evaluate, 1_000, 1_000_000),
    command("`thresholds --on`", f"{FASTEST}, scikit-learn", thresholds, 1_000, 1_000_000),
    command("`report`", f"{FASTEST}, scikit-learn, matplotlib", report, 1_000, 1_000_000),
    command("`export --onnx`, by trees", "CatBoost", export, 50, 500),
    command("`inspect`, by trees", "LightGBM", inspect, 50, 500),
]
