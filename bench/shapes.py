"""Data for the benchmarks: generated shapes, or the user's own files, divided among sites."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

TEST_ROWS = 100_000
CHUNK_ROWS = 500_000


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    classes: int = 2
    # The values of one further column, which is text.
    categories: int = 0


SHAPES = {
    "small": Shape(5_000, 20),
    "wide": Shape(20_000, 1_000),
    "classes": Shape(40_000, 20, classes=20),
    "category": Shape(500_000, 10, categories=50_000),
    "million": Shape(1_000_000, 30),
    "ten-million": Shape(10_000_000, 30),
}


@dataclass
class Case:
    name: str
    sites: list[Path]
    test: Path
    label: str
    ignore: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)

    def flags(self) -> list[str]:
        lists = {"--ignore": self.ignore, "--categorical": self.categorical}
        return ["--label", self.label, *(f"{flag}={','.join(names)}" for flag, names in lists.items() if names)]


def draw(shape: Shape, seed: int, part: int, rows: int) -> pa.Table:
    """Labels follow steps, waves and corners in up to 40 of the columns. With two classes, about a tenth is rare."""
    law, noise = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1, part])
    values = noise.standard_normal((shape.columns, rows), dtype=np.float32)
    useful = law.permutation(shape.columns)[:40]
    logits = np.zeros((shape.classes, rows), dtype=np.float32)
    for logit in logits[1:]:
        for _ in range(20 if shape.classes == 2 else 6):
            (first, second), (cut, other_cut) = values[law.choice(useful, 2, replace=False)], law.uniform(-1, 1, 2)
            terms = [first > cut, np.sin(2 * first + cut) / 2, (first > cut) & (second > other_cut)]
            term = terms[law.integers(3)]
            logit += law.choice([-1, 1]) * law.uniform(0.5, 1.5 if shape.classes == 2 else 3) * (term - term.mean())
    columns = {
        f"x{i}": (np.exp(column) * 40).round(2) if i % 4 == 0 else column.round(3) for i, column in enumerate(values)
    }
    if shape.categories:
        # A few merchants are common and most are rare.
        merchants = (shape.categories ** noise.random(rows) ** 0.7).astype(int)
        logits[1] += law.normal(0, 0.8, shape.categories + 1)[merchants]
        columns["merchant"] = np.char.add("m", merchants.astype(str))
    logits[0] = 3.3 if shape.classes == 2 else 0
    labels = (logits + noise.gumbel(size=logits.shape)).argmax(axis=0)
    return pa.table({**columns, "label": labels})


def generated(name: str, folder: Path, sites: int, seed: int) -> Case:
    return written(name, SHAPES[name], folder, sites, seed)


def written(name: str, shape: Shape, folder: Path, sites: int, seed: int) -> Case:
    """A file for each site, and one of test rows. Files that an earlier call completed are kept."""
    files, test = [folder / f"site_{site}.csv" for site in range(sites)], folder / "test.csv"
    case = Case(name, files, test, "label", categorical=["merchant"] if shape.categories else [])
    if test.exists():
        return case
    folder.mkdir(exist_ok=True)
    for site, file in enumerate(files):
        rows = shape.rows // sites
        with file.open("wb") as out:
            for start in range(0, rows, CHUNK_ROWS):
                chunk = draw(shape, seed, 1 + site * rows + start, min(CHUNK_ROWS, rows - start))
                pyarrow.csv.write_csv(chunk, out, pyarrow.csv.WriteOptions(include_header=start == 0))
    pyarrow.csv.write_csv(draw(shape, seed, 0, min(TEST_ROWS, 20_000_000 // shape.columns)), test)
    return case
