"""Writes the made-up streams of docs/streams.md into a folder. In each, the column `fault` marks what was planted.

    python3 examples/make_streams.py FOLDER [clip|pump|cards|engines|flights...]

It needs numpy.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

Random = np.random.Generator
Rows = Iterable[Sequence[object]]


def write(path: Path, header: Sequence[str], rows: Rows) -> None:
    with path.open("w") as file:
        file.write(",".join(header) + "\n")
        for row in rows:
            file.write(",".join(map(str, row)) + "\n")


def clip(folder: Path, random: Random) -> None:
    """120 noisy frames of 400 x 400 pixels. There are cuts at frames 30 and 60, and a fade over 80 to 109."""
    scenes = [np.kron(random.uniform(40, 215, (20, 20)), np.ones((20, 20))).ravel() for _ in range(4)]

    def frames() -> Iterator[list[int]]:
        for frame in range(120):
            faded = np.clip((frame - 79) / 30, 0, 1)
            picture = (1 - faded) * scenes[min(frame // 30, 2)] + faded * scenes[3] + random.normal(0, 8, 160_000)
            yield [frame, int(frame in (30, 60) or 80 <= frame < 110), *picture.round().astype(int).tolist()]

    write(folder / "clip.csv", ["frame", "fault", *(f"p{pixel}" for pixel in range(160_000))], frames())


def pump(folder: Path, random: Random) -> None:
    """A classifier's score for 5,000 readings, of which five stretches of 40 are faults that show faintly."""
    fault = (np.arange(5000) % 1000 >= 500) & (np.arange(5000) % 1000 < 540)
    reading = random.normal(1.5 * fault, 1)
    score = 1 / (1 + 24 * np.exp(1.125 - 1.5 * reading))
    write(folder / "pump.csv", ["fault", "score"], zip(fault.astype(int), score.round(5), strict=True))


def cards(folder: Path, random: Random) -> None:
    """A month of 300 cards, twice. A tenth are taken over for a day, and used in bursts for the usual amounts."""
    for name in ("cards-may", "cards-june"):
        rows = []
        for card in range(300):
            start = random.uniform(100, 690) if card % 10 == 0 else np.inf
            bursts = start + np.repeat([0, 9, 18], 4) + random.uniform(0, 3, 12) if card % 10 == 0 else []
            for hour in [*random.uniform(0, 720, random.poisson(40)), *bursts]:
                rows.append((int(hour * 3600), card, round(random.lognormal(3.5, 0.8), 2), int(0 <= hour - start < 21)))
        write(folder / f"{name}.csv", ["at", "card", "amount", "fault"], sorted(rows))


def engines(folder: Path, random: Random) -> None:
    """Vibration at 64 speeds, from two kinds of engine. Ten curves have a second peak, and ten one small jump."""
    speed = np.linspace(0, 1, 64)

    def peak(at: float) -> np.ndarray:
        return np.exp(-(((speed - at) / 0.15) ** 2))

    def curve(fault: str) -> list[object]:
        size = random.uniform(0.9, 1.1)
        share = 0.8 if fault == "shape" else random.choice([0, 1])
        points = size * (share * peak(0.3) + (1 - share) * peak(0.7)) + random.normal(0, 0.01, 64)
        if fault == "jump":
            points[random.integers(16, 48)] += 0.08
        return [fault, *points.round(4)]

    header = ["fault", *(f"v{point}" for point in range(64))]
    write(folder / "engines-normal.csv", header, (curve("none") for _ in range(600)))
    write(folder / "engines.csv", header, (curve(fault) for fault in ["none"] * 200 + ["shape", "jump"] * 10))


def flights(folder: Path, random: Random) -> None:
    """200 stress cycles a flight, which are larger in rough air. In ten flights a gauge has come loose, so that mean
    and range no longer go together. Ten more have the cycles of calm air and the accelerations of rough."""

    def cycles(faults: list[str]) -> Iterator[list[object]]:
        for flight, fault in enumerate(faults):
            air = 0.1 if fault == "mismatch" else random.uniform(0, 1)
            mean = random.normal(air, 1, 200)
            size = 0.9 * (random.permutation(mean) if fault == "loose" else mean) + random.normal(air + 5, 0.4, 200)
            shaking = random.normal(0.9 if fault == "mismatch" else air, 0.3, (2, 200))
            yield from ([flight, fault, *cycle] for cycle in np.vstack([mean, size, shaking]).T.round(3))

    header = ["flight", "fault", "mean", "range", "vertical", "lateral"]
    write(folder / "flights-normal.csv", header, cycles(["none"] * 600))
    write(folder / "flights.csv", header, cycles(["none"] * 200 + ["loose", "mismatch"] * 10))


def main() -> None:
    makers = {maker.__name__: maker for maker in (clip, pump, cards, engines, flights)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(makers):
        raise SystemExit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or makers:
        makers[name](folder, np.random.default_rng(0))


if __name__ == "__main__":
    main()
