"""`jam watch` beside plain Python versions of its methods, from CSV to a CSV file of scores and alarms, with fitting.

`fado` and `smooth` move with every row, so their peers are loops, and must give our scores. The other peers work on
the whole file at once with numpy and scikit-learn, and the note gives each side's ROC AUC on planted faults. On the
pipe both sides answer each row without waiting for later ones. Files go through pyarrow.
"""

import csv
import math
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from common import JAM, jam
from contest import Contest, Sides
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.neural_network import MLPRegressor

Random = np.random.Generator
Columns = dict[str, np.ndarray]
# Draws about so many rows, with faults unless they are to be the normal ones.
Draw = Callable[[Random, int, bool], Columns]

SENSORS, RADIUS = [f"s{sensor}" for sensor in range(6)], 4.5
PRIOR, STAY, CALM = 0.04, 20, 500
HOURS, POINTS, EVENTS, BINS = 480, 40, 200, 6


def gauges(random: Random, rows: int, _: bool) -> Columns:
    gauge, fault = random.integers(0, 50, rows), random.random(rows) < 0.01
    readings = random.normal(gauge % 5, 1 + 2 * fault, (len(SENSORS), rows)).round(3)
    return {"gauge": np.char.add("g", gauge.astype(str)), **dict(zip(SENSORS, readings, strict=True))}


def balls(rows: Iterable[tuple[str, Sequence[float]]]) -> Iterator[float]:
    states: dict[str, tuple[list[float], int]] = {}
    start = [0.0] * len(SENSORS), 0
    for key, point in rows:
        centre, alarms = states.get(key, start)
        score = math.dist(point, centre) / RADIUS
        if score >= 1:
            share = (alarms + 1) ** -0.75 / score
            states[key] = [old + share * (new - old) for old, new in zip(centre, point, strict=True)], alarms + 1
        yield score


def fado(rows: Columns, _: Columns) -> np.ndarray:
    points = zip(*(rows[sensor].tolist() for sensor in SENSORS), strict=True)
    return np.fromiter(balls(zip(rows["gauge"].tolist(), points, strict=True)), float)


def pump(random: Random, rows: int, _: bool) -> Columns:
    reading = random.normal(1.5 * (np.arange(rows) % 700 < 30))
    return {"score": (1 / (1 + 24 * np.exp(1.125 - 1.5 * reading))).clip(1e-5, 1 - 1e-5).round(5)}


def smooth(rows: Columns, _: Columns) -> np.ndarray:
    belief, scores = STAY / (CALM + STAY), []
    for odds in (rows["score"] / (1 - rows["score"]) * (1 - PRIOR) / PRIOR).tolist():
        ahead = belief * (1 - 1 / STAY) + (1 - belief) / CALM
        belief = ahead * odds / (ahead * odds + 1 - ahead)
        scores.append(belief)
    return np.array(scores)


def cards(random: Random, rows: int, _: bool) -> Columns:
    """Owners pay in one hour of 20. A tenth of the cards are taken over for 20 hours, and then pay in most."""
    start = random.integers(0, 10 * HOURS, rows // 25)
    fault = (np.arange(HOURS)[:, None] >= start) & (np.arange(HOURS)[:, None] < start + 20)
    hour, card = np.nonzero(random.random(fault.shape) < np.where(fault, 0.6, 0.05))
    amount = random.lognormal(3.5, 0.8, len(hour)).round(2)
    return {"at": 3600 * hour, "card": card, "amount": amount, "fault": fault[hour, card].astype(int)}


def account(rows: Columns, normal: Columns) -> np.ndarray:
    """Ten rounds of EM on a chain that is clean, idle or active, with all cards side by side."""
    ends = np.quantile(normal["amount"], [0.5, 0.9, 0.99])

    def slots(payments: Columns, values: np.ndarray, empty: int) -> np.ndarray:
        grid = np.full((HOURS, payments["card"].max() + 1), empty)
        grid[payments["at"] // 3600, payments["card"]] = values
        return grid

    def forward(evidence: np.ndarray) -> np.ndarray:
        beliefs = np.zeros((HOURS + 1, *evidence.shape[1:]))
        beliefs[0, :, 0] = 1
        for hour in range(HOURS):
            belief = beliefs[hour] @ moves * evidence[hour]
            beliefs[hour + 1] = belief / (belief @ np.ones((3, 1)))
        return beliefs

    seen, labels = slots(normal, 1 + ends.searchsorted(normal["amount"]), 0), slots(normal, normal["fault"], 2)
    allowed = np.array([[1.0, 0, 0], [0, 1, 1], [1, 1, 1]])[labels]
    moves = np.array([[0.9999, 0.00007, 0.00003], [0.02, 0.69, 0.29], [0.02, 0.2, 0.78]])
    shown = np.array([[0.95, 0.025, 0.02, 0.004, 0.001]] * 2 + [[0.28, 0.18, 0.18, 0.18, 0.18]])
    for _ in range(10):
        evidence = shown.T[seen] * allowed
        beliefs, ahead, pairs = forward(evidence), np.ones(evidence.shape[1:]), np.zeros((3, 3))
        for hour in reversed(range(HOURS)):
            beliefs[hour + 1] *= ahead
            weighted = evidence[hour] * ahead
            weighted /= (beliefs[hour] @ moves * weighted) @ np.ones((3, 1))
            pairs += beliefs[hour].T @ weighted
            ahead = weighted @ moves.T
        beliefs /= beliefs @ np.ones((3, 1))
        moves = moves + moves * pairs
        shown = shown + [np.bincount(seen.ravel(), beliefs[1:, :, state].ravel(), 5) for state in range(3)]
        moves, shown = moves / moves.sum(axis=1, keepdims=True), shown / shown.sum(axis=1, keepdims=True)
    beliefs = forward(shown.T[slots(rows, 1 + ends.searchsorted(rows["amount"]), 0)])
    return 1 - beliefs[1 + rows["at"] // 3600, rows["card"], 0]


def engines(random: Random, rows: int, has_faults: bool) -> Columns:
    """A curve to a row, with one of two peaks. A fault is a small jump."""
    speed, fault = np.linspace(0, 1, POINTS), has_faults & (np.arange(rows) % 25 == 0)
    curves = random.uniform(0.9, 1.1, (rows, 1)) * np.exp(
        -(((speed - random.choice([0.3, 0.7], (rows, 1))) / 0.2) ** 2)
    )
    curves += random.normal(0, 0.01, curves.shape)
    curves[np.arange(rows), random.integers(8, POINTS, rows)] += 0.07 * fault
    return {"fault": fault.astype(int), **{f"v{point}": column for point, column in enumerate(curves.T.round(4))}}


def signature(rows: Columns, normal: Columns) -> np.ndarray:
    new, old = (np.column_stack([part[f"v{point}"] for point in range(POINTS)]) for part in (rows, normal))
    fitted, held, rise = old[: len(old) * 2 // 3], old[len(old) * 2 // 3 :], np.diff(old).std()

    def shapes(curves: np.ndarray) -> np.ndarray:
        return curves.reshape(len(curves), 10, -1).mean(axis=2)

    def examples(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rises = sliding_window_view(np.pad(np.diff(curves) / rise, [(0, 0), (7, 0)]), 8, axis=1)
        place = np.broadcast_to(np.linspace(-2, 2, POINTS - 1), rises.shape[:2])
        inputs = np.dstack([place, curves[:, :-1], rises[..., :7]]).astype(np.float32)
        return inputs.reshape(-1, 9), rises[..., 7].ravel()

    clusters = KMeans(4, random_state=0).fit(shapes(fitted))
    network = MLPRegressor(hidden_layer_sizes=[24], learning_rate_init=0.01, max_iter=15, random_state=0)
    network.fit(*examples(fitted))

    def measures(curves: np.ndarray) -> np.ndarray:
        inputs, targets = examples(curves)
        jumps = np.abs(network.predict(inputs) - targets).reshape(len(curves), -1).max(axis=1)
        return np.column_stack([clusters.transform(shapes(curves)).min(axis=1), jumps])

    return (measures(new) / np.quantile(measures(held), 0.995, axis=0)).max(axis=1)


def flights(random: Random, rows: int, has_faults: bool) -> Columns:
    """In a faulty flight the two columns go together less closely."""
    fault = np.repeat(has_faults & (np.arange(rows // EVENTS) % 10 == 0), EVENTS)
    mean = random.normal(np.repeat(random.random(rows // EVENTS), EVENTS))
    size = 0.9 * mean + random.normal(5, 0.4 + 0.15 * fault)
    return {"fault": fault.astype(int), "mean": mean.round(3), "range": size.round(3)}


def foom(rows: Columns, normal: Columns) -> np.ndarray:
    edges = {axis: np.quantile(normal[axis], np.arange(1, BINS) / BINS) for axis in ("mean", "range")}

    def matrices(events: Columns) -> np.ndarray:
        across, down = (edges[axis].searchsorted(events[axis]) for axis in edges)
        cells = (np.arange(len(across)) // EVENTS * BINS + across) * BINS + down
        return np.bincount(cells, minlength=len(across) // EVENTS * BINS**2).reshape(-1, BINS**2) / EVENTS

    old = matrices(normal)
    surprises, components = -np.log(old.mean(axis=0) + 1 / old.size), PCA(2).fit(old)

    def features(shares: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [shares @ surprises, ((shares > 0) * surprises).max(axis=1), components.transform(shares)]
        )

    known = features(old)
    known, new = ((part - known.mean(axis=0)) / known.std(axis=0) for part in (known, features(matrices(rows))))
    fitted, held = known[: len(known) * 2 // 3], known[len(known) * 2 // 3 :]
    mixture = partial(GaussianMixture, covariance_type="diag", reg_covar=0.05, random_state=0)
    best = max((mixture(size).fit(fitted) for size in (1, 2, 4, 8)), key=lambda network: network.score(held))
    scores = np.full(len(rows["mean"]), np.nan)
    scores[EVENTS - 1 :: EVENTS] = best.score_samples(new) / np.quantile(best.score_samples(held), 0.01)
    return scores


def rows_file(folder: Path, draw: Draw, rows: int, has_faults: bool = True) -> Path:
    path = folder / f"{draw.__name__}-{rows}{'' if has_faults else '-normal'}.csv"
    if not path.exists():
        pyarrow.csv.write_csv(pa.table(draw(np.random.default_rng([rows, has_faults]), rows, has_faults)), path)
    return path


def read(path: Path) -> Columns:
    table = pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(ignore_empty_lines=False))
    return {name: table[name].to_numpy() for name in table.column_names}


def judge(file: Path) -> str | None:
    ours, theirs = (read(file.with_name(f"{side}.csv"))["score"] for side in ("ours", "peer"))
    if (faults := read(file).get("fault")) is None:
        np.testing.assert_allclose(ours, theirs, rtol=1e-4)
        return None
    has_score = ~np.isnan(theirs)
    our_auc, their_auc = (roc_auc_score(faults[has_score], scores[has_score]) for scores in (ours, theirs))
    if our_auc < their_auc - 0.05:
        raise AssertionError(f"our ROC AUC is {our_auc:.3f}, and the peer's {their_auc:.3f}")
    return f"AUC {our_auc:.2f} / {their_auc:.2f}"


def from_file(
    draw: Draw,
    peer: Callable[[Columns, Columns], np.ndarray],
    flags: str,
    alarm: float,
    normal_rows: Callable[[int], int] | None = None,
) -> Callable[[Path, int], Iterator[Sides]]:
    def prepare(folder: Path, rows: int) -> Iterator[Sides]:
        file = rows_file(folder, draw, rows)
        normal = rows_file(folder, draw, normal_rows(rows), False) if normal_rows else None

        def theirs() -> None:
            scores = peer(read(file), read(normal) if normal else {})
            table = pa.table({"score": pa.array(scores, from_pandas=True), "alarm": (scores >= alarm).astype(np.int8)})
            pyarrow.csv.write_csv(table, folder / "peer.csv")

        line = [file, "--method", peer.__name__, *flags.split(), *(["--normal", normal] if normal else [])]
        yield Sides(partial(jam, "watch", *line, "--out", folder / "ours.csv"), theirs, partial(judge, file))

    return prepare


FADO = f"--key gauge --set fado.radius={RADIUS}"


def from_pipe(folder: Path, rows: int) -> Iterator[Sides]:
    file = rows_file(folder, gauges, rows)
    feed = partial(subprocess.Popen, ["cat", file], stdout=subprocess.PIPE, text=True)

    def ours() -> None:
        with feed() as cat, (folder / "ours.csv").open("w") as out:
            line = [JAM, "watch", "-", *FADO.split()]
            subprocess.run(line, stdin=cat.stdout, stdout=out, stderr=subprocess.DEVNULL, check=True)

    def theirs() -> None:
        with feed() as cat, (folder / "peer.csv").open("w") as out:
            lines = csv.reader(cat.stdout or [])
            next(lines)
            out.write("score,alarm\n")
            for score in balls((cells[0], tuple(map(float, cells[1:]))) for cells in lines):
                out.write(f"{score:.7g},{score >= 1:d}\n")

    yield Sides(ours, theirs, partial(judge, file))


LOOP, MILLION, COMMAND = "a Python loop", 1_000_000, "`jam watch`"
SMOOTH = from_file(pump, smooth, f"--set smooth.prior={PRIOR}", 0.5)
ACCOUNT = from_file(cards, account, "--key card --time at --label fault", 0.5, lambda rows: min(rows, 100_000))
SIGNATURE = from_file(engines, signature, "--ignore fault", 1, lambda _: 900)
FOOM = from_file(flights, foom, "--columns mean,range", 1, lambda _: 300 * EVENTS)

CONTESTS = [
    Contest("`fado`, 6 columns by key", COMMAND, LOOP, from_file(gauges, fado, FADO, 1), 10_000, MILLION),
    Contest("`fado`, from a pipe", COMMAND, LOOP, from_pipe, 10_000, MILLION),
    Contest("`smooth`", COMMAND, LOOP, SMOOTH, 10_000, MILLION, 5 * MILLION),
    Contest("`account`", COMMAND, "numpy", ACCOUNT, 10_000, MILLION),
    Contest(f"`signature`, {POINTS} columns", COMMAND, "scikit-learn", SIGNATURE, 2_000, 200_000),
    Contest("`foom`", COMMAND, "scikit-learn", FOOM, 20_000, 2 * MILLION),
]
