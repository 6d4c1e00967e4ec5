"""Training over four sites, from CSV files of 24 numbers and one category. The figures are test log losses.

A peer reads the same files with pyarrow, and fits on the pooled rows. Against the default job, LightGBM stops early on
a fifth of the rows and refits. Through a coordinator, the agents are already connected, and read their files for each
job.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import boosters
import lightgbm
import numpy as np
import pandas as pd
from common import free_port, jam
from contest import Contest, Sides
from federation import federation
from shapes import Case, Shape, written
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

USUAL = Shape(0, 24, categories=30)
NUMBERS = replace(USUAL, categories=0)
SEED = 11
MEMBERS = "--learners=tree,bayes,booster"
# How far our loss may be above the peer's before the two no longer did the same job.
MOST_LOSS = 1.1


def case_of(folder: Path, shape: Shape, sites: int = 4) -> Case:
    name = f"{shape.rows}x{shape.columns}-{shape.classes}-{shape.categories}-{sites}"
    return written(name, shape, folder / name, sites, SEED)


def losses(ours: float, theirs: float) -> str:
    if ours > MOST_LOSS * theirs:
        raise SystemExit(f"our log loss is {ours}, and the peer's {theirs}")
    return f"{ours:.3f} / {theirs:.3f}"


def loss_of(model: Path, case: Case) -> float:
    return json.loads(jam("evaluate", model, case.test, "--json"))["log_loss"]


def against(case: Case, flags: list[Any], fit: Callable[[pd.DataFrame, np.ndarray], boosters.Predict]) -> Sides:
    model = case.test.with_name("model.jam")
    fitted: list[Any] = []

    def peer() -> None:
        rows = boosters.read(case, case.sites)
        fitted[:] = rows, fit(rows.drop(columns=case.label), rows[case.label].cat.codes.to_numpy())

    return Sides(
        lambda: jam("train", *flags, *case.flags(), "--out", model),
        peer,
        lambda: losses(loss_of(model, case), boosters.test_loss(case, *fitted)),
    )


def local(
    fit: Callable[..., boosters.Predict], *flags: str, shape: Callable[[int], Shape] = lambda n: replace(USUAL, rows=n)
) -> Callable[[Path, int], Iterator[Sides]]:
    def prepare(folder: Path, size: int) -> Iterator[Sides]:
        case = case_of(folder, shape(size))
        yield against(case, [*case.sites, *flags], fit)

    return prepare


def priced(case: Case, flags: list[Any]) -> Sides:
    """Against the default job from files."""
    plain, model = case.test.with_name("plain.jam"), case.test.with_name("model.jam")
    return Sides(
        partial(jam, "train", *flags, *case.flags(), "--out", model),
        partial(jam, "train", *case.sites, *case.flags(), "--out", plain),
        lambda: losses(loss_of(model, case), loss_of(plain, case)),
    )


def remote(secure: bool, folder: Path, rows: int) -> Iterator[Sides]:
    case = case_of(folder, replace(USUAL, rows=rows))
    with federation(case.sites, free_port(), secure, "exact") as flags:
        yield priced(case, flags)


def with_flags(flags: str, folder: Path, rows: int) -> Iterator[Sides]:
    case = case_of(folder, replace(USUAL, rows=rows))
    yield priced(case, [*case.sites, *flags.split()])


def members(threads: int = -1) -> list[tuple[str, Any]]:
    tree = DecisionTreeClassifier(min_samples_leaf=50, random_state=0)
    return [("tree", tree), ("bayes", GaussianNB()), ("booster", lightgbm.LGBMClassifier(n_jobs=threads, verbose=-1))]


def estimator(make: Callable[[], Any], *flags: str) -> Callable[[Path, int], Iterator[Sides]]:
    return local(lambda x, y: make().fit(x, y).predict_proba, *flags, shape=lambda rows: replace(NUMBERS, rows=rows))


def joint(learner: str, model: Callable[[], Any]) -> Callable[[Path, int], Iterator[Sides]]:
    return estimator(lambda: make_pipeline(StandardScaler(), model()), f"--learners={learner}", "--meta=none")


def compare(folder: Path, rows: int) -> Iterator[Sides]:
    """The peer fits each member once, and judges them, their mean and their stack on a fifth of the rows."""
    case, best = case_of(folder, replace(NUMBERS, rows=rows)), {}

    def ours() -> None:
        board = json.loads(jam("compare", *case.sites, *case.flags(), MEMBERS, "--json"))["leaderboard"]
        best["ours"] = min(entry["validation"]["log_loss"] for entry in board)

    def peer() -> None:
        table = boosters.read(case, case.sites)
        labels = table.pop(case.label).cat.codes
        x, held_x, y, held_y = train_test_split(table, labels, test_size=0.2, random_state=0)
        chances = np.array([member.fit(x, y).predict_proba(held_x)[:, 1] for _, member in members()]).T
        stacked = LogisticRegression().fit(chances, held_y).predict_proba(chances)[:, 1]
        best["peer"] = min(log_loss(held_y, column) for column in [*chances.T, chances.mean(axis=1), stacked])

    yield Sides(ours, peer, lambda: losses(best["ours"], best["peer"]))


TUNED, FIXED = partial(boosters.fit_lightgbm, fixed=False), partial(boosters.fit_xgboost, fixed=True)
UNSAMPLED = "--set=joint-booster.sample=1", "--set=joint-booster.bins=256"
COMMAND, SIZES = "command line", (5_000, 500_000)


def combiner(meta: str, peer: str, make: Callable[[], Any]) -> Contest:
    return Contest(
        f"`--meta {meta}`", COMMAND, peer, estimator(make, MEMBERS, f"--meta={meta}"), 5_000, 30_000, 300_000
    )


def price(feature: str, interface: str, prepare: Callable[[Path, int], Iterator[Sides]]) -> Contest:
    return Contest(feature, interface, "the default job from files", prepare, 5_000, 50_000, is_baseline=True)


def stacking(**settings: Any) -> Any:
    return StackingClassifier(members(1), make_pipeline(StandardScaler(), LogisticRegression()), n_jobs=-1, **settings)


CONTESTS = [
    Contest("default job", COMMAND, "LightGBM", local(TUNED), *SIZES),
    Contest(
        "default job, 10 classes", COMMAND, "LightGBM", local(TUNED, shape=lambda n: Shape(n, 24, 10)), 5_000, 50_000
    ),
    Contest("default job, by columns", COMMAND, "LightGBM", local(TUNED, shape=lambda n: Shape(10_000, n)), 60, 600),
    Contest("200 trees of depth 6", COMMAND, "XGBoost", local(FIXED, *boosters.FIXED), *SIZES),
    Contest("200 trees, on every row and bin", COMMAND, "XGBoost", local(FIXED, *boosters.FIXED, *UNSAMPLED), *SIZES),
    Contest("`joint-logistic`", COMMAND, "LogisticRegression", joint("joint-logistic", LogisticRegression), *SIZES),
    Contest(
        "`joint-mlp`",
        COMMAND,
        "MLPClassifier",
        joint("joint-mlp", lambda: MLPClassifier((48,), early_stopping=True, random_state=0)),
        5_000,
        50_000,
        500_000,
    ),
    combiner("stack", "StackingClassifier", stacking),
    *(
        combiner(meta, "StackingClassifier", partial(stacking, passthrough=True))
        for meta in ("class-attribute", "experts")
    ),
    *(
        combiner(meta, "VotingClassifier", lambda: VotingClassifier(members(1), voting="soft", n_jobs=-1))
        for meta in ("vote", "weighted-vote", "arbiter", "arbiter-tree")
    ),
    Contest("`compare`", COMMAND, "scikit-learn, LightGBM", compare, 5_000, 30_000, 300_000),
    price("default job", "coordinator, gRPC", partial(remote, False)),
    price("default job", "coordinator, TLS and masks", partial(remote, True)),
    *(
        price(f"`{flags}`", COMMAND, partial(with_flags, flags))
        for flags in ("--clean consensus", "--novelty", "--share models", "--sites 16")
    ),
]
