"""The accuracy of Jamboree's outlier detectors beside PyOD's, on a folder of labelled sets.

bench/run outliers --sets FOLDER     each CSV file there has a column `outlier` of 0 and 1
"""

import argparse
import importlib
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import jam
from sklearn.covariance import EmpiricalCovariance
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.preprocessing import StandardScaler

# Each method, and its namesake among the peers.
METHODS = {
    "auto": None, "zscore": None, "mahalanobis": "Mahalanobis", "likelihood": None, "knn": "KNN", "density": None,
    "lof": "LOF", "cluster": "CBLOF", "parzen": "KDE", "iforest": "IForest", "abod": "ABOD", "depth": None,
    "ecod": "ECOD", "feature-bagging": "FeatureBagging", "feature-bagging:density": None, "subsampling": None,
    "variable-sampling": None, "rotated-bagging": None, "variable-rotated": None, "ulara": None, "care": None,
}  # fmt: skip
PEERS = [*filter(None, METHODS.values()), "COPOD", "HBOS", "INNE"]

Figures = dict[str, float]


def figures(truth: np.ndarray, scores: np.ndarray) -> Figures:
    return {"roc_auc": roc_auc_score(truth, scores), "average_precision": average_precision_score(truth, scores)}


def peer(name: str) -> Any:
    module = "feature_bagging" if name == "FeatureBagging" else name.lower()
    return getattr(importlib.import_module(f"pyod.models.{module}"), name)()


def peer_figures(rows: pd.DataFrame) -> dict[str, Figures]:
    """With their defaults, on standardised columns."""
    values = StandardScaler().fit_transform(rows.drop(columns="outlier"))
    scores = {"Mahalanobis": EmpiricalCovariance().fit(values).mahalanobis(values)}
    np.random.seed(0)  # PyOD draws from the global generator.
    scores |= {name: np.nan_to_num(peer(name).fit(values).decision_scores_) for name in PEERS if name not in scores}
    return {name: figures(rows["outlier"].to_numpy(), own) for name, own in scores.items()}


def accuracy(options: argparse.Namespace, scratch: Path) -> None:
    cache: dict[str, dict[str, Figures]] = json.loads(options.peers.read_text()) if options.peers.exists() else {}
    records, names = [], []
    for source in sorted(options.sets.glob("*.csv*")):
        # Some sets list their outliers last.
        name, rows = source.name.split(".")[0], pd.read_csv(source).sample(frac=1, random_state=0)
        names.append(name)
        if name not in cache:
            cache[name] = peer_figures(rows)
            options.peers.write_text(json.dumps(cache, indent=1))
        rows.drop(columns="outlier").to_csv(file := scratch / "rows.csv", index=False)
        for method in options.methods:
            for seed in range(options.seeds):
                flags = ["--method", method, "--seed", seed, "--reasons", 0, *options.flags]
                jam("outliers", file, "--out", scratch / "scores.csv", *flags)
                found = figures(rows["outlier"].to_numpy(), pd.read_csv(scratch / "scores.csv")["score"].to_numpy())
                records.append({"set": name, "method": method, **found})
    by_set = pd.DataFrame(records).groupby(["method", "set"]).mean()
    ours = by_set.groupby("method").mean()
    theirs = pd.concat(pd.DataFrame(cache[name]).T for name in names).groupby(level=0).mean()

    def cells(means: pd.DataFrame, name: str | None) -> str:
        return " | ".join(f"{means[key][name]:.3f}" if name else "" for key in ["roc_auc", "average_precision"])

    print("| Method | ROC AUC | Average precision | PyOD's | ROC AUC | Average precision |\n" + "|---" * 6 + "|")
    for method in options.methods:
        namesake = METHODS.get(method)
        print(f"| `{method}` | {cells(ours, method)} | {namesake or ''} | {cells(theirs, namesake)} |")
    for name in (name for name in PEERS if name not in METHODS.values()):
        print(f"| | | | {name} | {cells(theirs, name)} |")
    if options.by_set:
        print(by_set.round(3).to_csv())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sets", type=Path, metavar="FOLDER", required=True)
    parser.add_argument("--peers", type=Path, default=Path("target/outlier-peers.json"), help="keeps PyOD's figures")
    parser.add_argument("--methods", type=lambda names: names.split(","), default=list(METHODS))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--flags", type=str.split, default=[], help="for jam, as in --flags='--sites 4'")
    parser.add_argument("--by-set", action="store_true", help="also print each set's figures")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        accuracy(options, Path(scratch))


if __name__ == "__main__":
    main()
