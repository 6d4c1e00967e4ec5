"""`jam outliers` beside PyOD and scikit-learn, from a CSV file to a CSV file of scores and flags.

The rows have 18 columns, in four clumps with long tails, and 1% of them are planted outliers. A size counts rows,
except where the feature says that it counts columns. The peer reads and writes with pyarrow, standardises, and uses
every core. Ours also gives reasons for the flagged rows, which no peer does.

An ensemble with no namesake meets a loop over scikit-learn's neighbour search, with the same samples and members.
`care` is held to two rounds, to keep that loop short. Our `feature-bagging` keeps 4,000 rows, and PyOD's all.
The members of `subsampling` hold a tenth of the rows up to a limit, which is lowered so that growth is seen beyond it.
A covariance costs the square of the columns, so the growth of `mahalanobis` in columns is taken at 200.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from common import jam
from contest import Contest, Sides
from pyod.models.abod import ABOD
from pyod.models.cblof import CBLOF
from pyod.models.ecod import ECOD
from pyod.models.feature_bagging import FeatureBagging
from pyod.models.iforest import IForest
from pyod.models.kde import KDE
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from scipy.stats import rankdata, zscore
from sklearn.covariance import EmpiricalCovariance
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

COLUMNS, WIDE_ROWS, MILLION = 18, 5_000, 1_000_000
# How far our ROC AUC may lie below the other side's. A small size has only 20 outliers.
SLACK = 0.05

Random = np.random.Generator
# From standardised rows to their scores.
Peer = Callable[[np.ndarray], np.ndarray]


def planted(rows: int) -> np.ndarray:
    return np.arange(rows) % 100 == 37


def rows_file(folder: Path, rows: int, columns: int = COLUMNS, is_normal: bool = False) -> Path:
    """An outlier has a third of its cells moved by a few standard deviations of its clump."""
    path = folder / f"{'normal' if is_normal else 'rows'}-{rows}x{columns}.csv"
    if not path.exists():
        law, random = np.random.default_rng(columns), np.random.default_rng([rows, is_normal])
        values = random.standard_t(7, (rows, columns)) + random.normal(size=(rows, 3)) @ law.normal(
            0, 0.5, (3, columns)
        )
        values += law.normal(0, 1, (4, columns))[random.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1])]
        if not is_normal:
            shape = (planted(rows).sum(), columns)
            values[planted(rows)] += random.normal(0, 5, shape) * (random.random(shape) < 1 / 3)
        values = (values * 10.0 ** law.integers(0, 3, columns)).round(3)
        pyarrow.csv.write_csv(pa.table({f"x{i}": column for i, column in enumerate(values.T)}), path)
    return path


def read(path: Path) -> np.ndarray:
    return np.asarray(pyarrow.csv.read_csv(path).combine_chunks().to_batches()[0].to_tensor())


def write(scores: np.ndarray, folder: Path, threshold: float | None = None) -> None:
    flagged = scores > (np.quantile(scores, 0.99) if threshold is None else threshold)
    pyarrow.csv.write_csv(pa.table({"score": scores, "flagged": flagged.astype(np.int8)}), folder / "peer.csv")


def judge(folder: Path) -> str:
    scores = [pyarrow.csv.read_csv(folder / f"{side}.csv")["score"].to_numpy() for side in ("ours", "peer")]
    ours, theirs = (roc_auc_score(planted(len(scores[1])), own) for own in scores)
    if ours < theirs - SLACK:
        raise AssertionError(f"our ROC AUC is {ours:.3f}, and the peer's {theirs:.3f}")
    return f"AUC {ours:.2f} / {theirs:.2f}"


def pyod(detector: type, **settings: object) -> Peer:
    return lambda rows: detector(**settings).fit(rows).decision_scores_


def largest_z(rows: np.ndarray) -> np.ndarray:
    return np.abs(rows).max(axis=1)


def mahalanobis(rows: np.ndarray) -> np.ndarray:
    return EmpiricalCovariance().fit(rows).mahalanobis(rows)


def refitted(rows: np.ndarray) -> np.ndarray:
    first = mahalanobis(rows)
    return EmpiricalCovariance().fit(rows[first < np.quantile(first, 0.95)]).mahalanobis(rows)


def depth(rows: np.ndarray) -> np.ndarray:
    along = (np.random.default_rng(0).uniform(-1, 1, (500, rows.shape[1])) @ rows.T).astype(np.float32)
    least, ranks = np.full(len(rows), len(rows)), np.arange(len(rows))
    tails = np.minimum(ranks, ranks[::-1])
    for order in along.argsort(axis=1):
        least[order] = np.minimum(least[order], tails)
    return -least


def distances(rows: np.ndarray, size: int, random: Random, k: int = 5, metric: str = "euclidean") -> np.ndarray:
    """The mean distance to the k nearest of a sample, in which no row is its own neighbour."""
    drawn = random.permutation(len(rows))[:size]
    found, _ = NearestNeighbors(metric=metric, n_jobs=-1).fit(rows[drawn]).kneighbors(rows, k + 1)
    scores = found[:, :k].mean(axis=1)
    scores[drawn] = found[drawn, 1:].mean(axis=1)
    return scores


def some_columns(rows: np.ndarray, random: Random) -> np.ndarray:
    width = rows.shape[1]
    return rows[:, random.permutation(width)[: random.integers(width // 2, width)]]


def rotated(rows: np.ndarray, random: Random) -> np.ndarray:
    width = rows.shape[1]
    return rows @ np.linalg.qr(random.uniform(-1, 1, (width, 2 + int(np.ceil(width**0.5 / 2))))).Q


def loop(
    members: int,
    sizes: Callable[[int], tuple[int, int]] = lambda _: (50, 1000),
    view: Callable[[np.ndarray, Random], np.ndarray] = lambda rows, _: rows,
    scale: Callable[[np.ndarray], np.ndarray] = zscore,
) -> Peer:
    def scores(rows: np.ndarray) -> np.ndarray:
        random = np.random.default_rng(0)
        drawn = random.integers(*sizes(len(rows)), members, endpoint=True)
        return np.mean([scale(distances(view(rows, random), size, random)) for size in drawn], axis=0)

    return scores


def like_auto(rows: np.ndarray) -> np.ndarray:
    random = np.random.default_rng(0)

    def view(sizes: Iterable[float], k: int, metric: str) -> np.ndarray:
        return zscore(np.sum([distances(rows, int(size), random, k, metric) for size in sizes], axis=0))

    forest = zscore(-IsolationForest(n_estimators=200, n_jobs=-1, random_state=0).fit(rows).score_samples(rows))
    return forest + view(np.geomspace(32, 256, 16), 3, "manhattan") + 2 * view([512, 724, *[1024] * 3], 5, "euclidean")


def against(method: str, peer: Peer, file: Path) -> Iterator[Sides]:
    folder = file.parent
    yield Sides(
        partial(jam, "outliers", file, "--method", *method.split(), "--out", folder / "ours.csv"),
        lambda: write(peer(StandardScaler(copy=False).fit_transform(read(file))), folder),
        partial(judge, folder),
    )


def by_rows(method: str, name: str, peer: Peer, large: int, largest: int = MILLION, columns: int = COLUMNS) -> Contest:
    def prepare(folder: Path, rows: int) -> Iterator[Sides]:
        return against(method, peer, rows_file(folder, rows, columns))

    feature = f"`{method}`" + ("" if columns == COLUMNS else f", {columns} columns")
    return Contest(feature, "`jam outliers`", name, prepare, 2_000, large, largest)


def by_columns(method: str, name: str, peer: Peer, largest: int = 500) -> Contest:
    def prepare(folder: Path, columns: int) -> Iterator[Sides]:
        return against(method, peer, rows_file(folder, WIDE_ROWS, columns))

    return Contest(f"`{method}`, by columns of {WIDE_ROWS:,} rows", "`jam outliers`", name, prepare, 50, 500, largest)


def saved(folder: Path, rows: int) -> Iterator[Sides]:
    """Both sides load a forest that was fitted on 20,000 other rows."""
    file, earlier = rows_file(folder, rows), rows_file(folder, 20_000, is_normal=True)
    model, pickled = folder / "forest.jam", folder / "forest.pickle"
    jam("outliers", earlier, "--method", "iforest", "--model", model, "--json")
    forest = make_pipeline(StandardScaler(), IsolationForest(contamination=0.01, n_jobs=-1, random_state=0))
    pickled.write_bytes(pickle.dumps(forest.fit(read(earlier))))
    yield Sides(
        partial(jam, "predict", model, file, "--out", folder / "ours.csv"),
        lambda: write(-pickle.loads(pickled.read_bytes()).decision_function(read(file)), folder, 0),
        partial(judge, folder),
    )


def with_normal(folder: Path, rows: int) -> Iterator[Sides]:
    """There are as many good rows as rows to score, up to 20,000."""
    file, normal = rows_file(folder, rows), rows_file(folder, min(rows, 20_000), is_normal=True)

    def peer() -> None:
        detector = make_pipeline(StandardScaler(), KNN(contamination=0.01, n_jobs=-1)).fit(read(normal))
        write(detector[1].decision_function(detector[0].transform(read(file))), folder, detector[1].threshold_)

    ours = partial(jam, "outliers", file, "--normal", normal, "--method", "knn", "--out", folder / "ours.csv")
    yield Sides(ours, peer, partial(judge, folder))


def at_sites(folder: Path, rows: int) -> Iterator[Sides]:
    command = partial(jam, "outliers", rows_file(folder, rows), "--out")
    yield Sides(
        partial(command, folder / "ours.csv", "--sites", 4),
        partial(command, folder / "peer.csv"),
        partial(judge, folder),
    )


LOOP = "a loop over scikit-learn's neighbours"
AUTO = "scikit-learn's forest and neighbours", like_auto
MAHALANOBIS = "scikit-learn EmpiricalCovariance", mahalanobis
NEAREST = "PyOD KNN", pyod(KNN, n_jobs=-1)
LOCAL = "PyOD LOF", pyod(LOF, n_jobs=-1)

CONTESTS = [
    by_rows("auto", *AUTO, 50_000, 500_000),
    by_rows("zscore", "numpy", largest_z, MILLION),
    by_rows("mahalanobis", *MAHALANOBIS, MILLION),
    by_rows("likelihood", "EmpiricalCovariance, trimmed and refitted", refitted, MILLION),
    by_rows("knn", *NEAREST, 40_000),
    by_rows("density", "PyOD KNN, mean", pyod(KNN, method="mean", n_jobs=-1), 20_000, 500_000),
    by_rows("lof", *LOCAL, 40_000),
    by_rows("cluster", "PyOD CBLOF", pyod(CBLOF, random_state=0), MILLION),
    by_rows("parzen", "PyOD KDE", pyod(KDE), 5_000, 500_000),
    by_rows("iforest", "PyOD IForest", pyod(IForest, n_jobs=-1, random_state=0), 100_000),
    by_rows("abod", "PyOD ABOD", pyod(ABOD, n_neighbors=10), 5_000, 500_000),
    by_rows("depth", "numpy", depth, 100_000),
    by_rows("ecod", "PyOD ECOD", pyod(ECOD), 100_000),
    by_rows("feature-bagging", "PyOD FeatureBagging", pyod(FeatureBagging, n_jobs=-1, random_state=0), 5_000, 50_000),
    by_rows(
        "subsampling --set subsampling.rows=1000",
        LOOP,
        loop(25, lambda rows: (min(rows // 10, 1000),) * 2),
        10_000,
        100_000,
    ),
    by_rows("variable-sampling", LOOP, loop(100), 10_000, 100_000),
    by_rows("rotated-bagging", LOOP, loop(100, lambda _: (4000, 4000), rotated), 5_000, 50_000),
    by_rows("variable-rotated", LOOP, loop(100, view=rotated), 10_000, 100_000),
    by_rows("ulara", LOOP, loop(25, view=some_columns, scale=rankdata), 10_000, 100_000),
    by_rows("care --set care.rounds=2", LOOP, loop(200, view=some_columns), 4_000, 20_000),
    by_rows("knn", *NEAREST, 40_000, columns=3),
    by_rows("lof", *LOCAL, 40_000, columns=3),
    by_columns("auto", *AUTO),
    by_columns("mahalanobis", *MAHALANOBIS, 200),
    by_columns("knn", *NEAREST),
    Contest("a saved `iforest`", "`jam predict`", "scikit-learn IsolationForest", saved, 2_000, 100_000, MILLION),
    Contest("`knn` with `--normal`", "`jam outliers`", "PyOD KNN", with_normal, 2_000, 20_000, 200_000),
    Contest("`--sites 4`", "`jam outliers`", "one site", at_sites, 2_000, 50_000, 200_000, is_baseline=True),
]
