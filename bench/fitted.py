"""Generated rows, and models fitted on them, for the benchmarks that use a model. Each file is made once."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import xgboost
from common import jam
from shapes import CHUNK_ROWS, Shape, draw

SEED, TRAINING_ROWS, MERCHANTS, DEPTH = 41, 20_000, 40, 6
MERCHANT_NAMES = pa.array([f"m{number}" for number in range(MERCHANTS + 1)])
LIBRARIES = {"LightGBM": "txt", "XGBoost": "ubj", "CatBoost": "cbm"}


def once(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        draft = path.with_name(f"draft-{path.name}")
        make(draft)
        draft.replace(path)
    return path


def matrix(table: pa.Table) -> np.ndarray:
    """As the peers score fastest: floats column by column, with a category as its number."""
    names = [name for name in table.column_names if name != "label"]
    values = np.empty((len(table), len(names)), np.float32, order="F")
    for place, name in enumerate(names):
        column = pyarrow.compute.index_in(table[name], MERCHANT_NAMES) if name == "merchant" else table[name]
        values[:, place] = column.to_numpy()
    return values


@dataclass(frozen=True)
class Problem:
    folder: Path
    columns: int = 24
    classes: int = 2
    # Of boosting. Each round has a tree for each class, if there are over two.
    rounds: int = 200
    # With a column of text besides, and gaps in every fifth column.
    is_mixed: bool = True

    def path(self, ending: str) -> Path:
        return self.folder / f"{self.columns}-columns-{self.classes}-classes-{ending}"

    def table(self, rows: int, part: int) -> pa.Table:
        table = draw(Shape(rows, self.columns, self.classes, MERCHANTS * self.is_mixed), SEED, part, rows)
        random = np.random.default_rng([SEED, 2, part])
        for place in range(2, self.columns, 5) if self.is_mixed else []:
            gappy = pa.array(table[place].to_numpy(), mask=random.random(rows) < 0.05)
            table = table.set_column(place, table.column_names[place], gappy)
        return table

    def rows(self, count: int) -> Path:
        """A CSV file of labelled rows that no model has seen."""
        starts = range(0, count, CHUNK_ROWS)
        parts = (self.table(min(CHUNK_ROWS, count - start), 1 + start) for start in starts)
        return once(self.path(f"{count}.csv"), lambda out: pyarrow.csv.write_csv(pa.concat_tables(parts), out))

    def numbers(self, count: int) -> np.ndarray:
        """The same rows without their labels, if they are not mixed."""
        table = pyarrow.csv.read_csv(self.rows(count)).drop_columns("label")
        return np.column_stack([column.to_numpy() for column in table.columns])

    def training_rows(self) -> Path:
        return once(self.path("training.csv"), lambda out: pyarrow.csv.write_csv(self.table(TRAINING_ROWS, 0), out))

    def booster_flags(self) -> list[str]:
        settings = f"trees={self.rounds}", f"depth={DEPTH}", f"leaves={2**DEPTH}", "rate=0.1", "columns=1", "sample=1"
        return ["--learners=joint-booster", "--meta=none", *(f"--set=joint-booster.{each}" for each in settings)]

    def trained(self, name: str, *flags: str) -> Path:
        arguments = "train", self.training_rows(), "--label=label", *flags
        return once(self.path(f"{name}.jam"), lambda out: jam(*arguments, "--out", out))

    def booster(self) -> Path:
        return self.trained(f"{self.rounds}-rounds", *self.booster_flags())

    def stack(self) -> Path:
        return self.trained("stack")

    def detector(self) -> Path:
        arguments = "outliers", self.training_rows(), "--ignore=label", "--out", self.path("outliers.csv")
        return once(self.path("detector.jam"), lambda out: jam(*arguments, "--model", out))

    def peer(self, library: str) -> Path:
        """A library's model with as many trees as our booster has, and as deep."""

        def fit(out: Path) -> None:
            table = pyarrow.csv.read_csv(self.training_rows())
            x, y = matrix(table), table["label"].to_numpy()
            settings = {"n_estimators": self.rounds, "max_depth": DEPTH, "learning_rate": 0.1}
            if library == "LightGBM":
                lightgbm.LGBMClassifier(num_leaves=2**DEPTH, verbose=-1, **settings).fit(x, y).booster_.save_model(out)
            elif library == "XGBoost":
                xgboost.XGBClassifier(**settings).fit(x, y).get_booster().save_model(out)
            else:
                catboost.CatBoostClassifier(verbose=0, allow_writing_files=False, **settings).fit(x, y).save_model(out)

        return once(self.path(f"{self.rounds}-rounds.{LIBRARIES[library]}"), fit)
