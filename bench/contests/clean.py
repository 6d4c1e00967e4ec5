"""`jam clean` beside scikit-learn's `cross_val_predict`, from a CSV file to files of the rows that stay and that go.

The rows have 14 numbers with gaps, a category and one of three labels, of which 5% were changed. Both sides remove the
rows that a tree and a linear model in ten folds, and the nearest other row, all get wrong. The note gives the share of
removed rows that were changed, and of changed rows that were removed.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import jam
from contest import Contest, Sides
from scipy.stats import hmean, zscore
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import NearestNeighbors
from sklearn.tree import DecisionTreeClassifier

# One row in so many has a changed label.
CHANGED = 20


def rows_file(folder: Path, rows: int) -> Path:
    path = folder / f"rows-{rows}.csv"
    if not path.exists():
        law, random = np.random.default_rng(0), np.random.default_rng(rows)
        labels, row = random.choice(3, rows, p=[0.5, 0.3, 0.2]), np.arange(rows)
        values = (law.normal(0, 0.7, (3, 14))[labels] + random.standard_t(8, (rows, 14))).round(3)
        columns = {f"x{i}": pa.array(column, mask=random.random(rows) < 0.02) for i, column in enumerate(values.T)}
        columns["region"] = np.char.add("r", (labels + random.integers(0, 5, rows)).astype(str))
        labels = (labels + (row % CHANGED == 0) * random.integers(1, 3, rows)) % 3
        pyarrow.csv.write_csv(pa.table({"row": row, **columns, "label": labels}), path)
    return path


def three_judges(file: Path) -> None:
    table = pyarrow.csv.read_csv(file)
    frame, labels = table.drop_columns(["row", "label"]).to_pandas(), table["label"].to_numpy()
    rows = np.nan_to_num(zscore(pd.get_dummies(frame).to_numpy(np.float32), nan_policy="omit"))
    goes = labels[NearestNeighbors(n_neighbors=1, n_jobs=-1).fit(rows).kneighbors()[1][:, 0]] != labels
    for model in DecisionTreeClassifier(min_samples_leaf=10, random_state=0), LogisticRegression():
        goes &= cross_val_predict(model, rows, labels, cv=10, n_jobs=-1) != labels
    pyarrow.csv.write_csv(table.filter(~goes), file.with_name("kept.csv"))
    pyarrow.csv.write_csv(table.filter(goes), file.with_name("peer.csv"))


def judge(folder: Path, rows: int) -> str:
    def shares(side: str) -> tuple[float, float]:
        was_changed = pyarrow.csv.read_csv(folder / f"{side}.csv")["row"].to_numpy() % CHANGED == 0
        return was_changed.mean(), was_changed.sum() * CHANGED / rows

    ours, theirs = shares("ours"), shares("peer")
    note = f"precision {ours[0]:.2f} / {theirs[0]:.2f}, recall {ours[1]:.2f} / {theirs[1]:.2f}"
    if hmean(ours) < hmean(theirs) - 0.05:
        raise AssertionError(note)
    return note


def consensus(folder: Path, rows: int) -> Iterator[Sides]:
    file, outputs = rows_file(folder, rows), ["--out", folder / "kept.csv", "--removed", folder / "ours.csv"]
    ours = partial(jam, "clean", file, "--label", "label", "--ignore", "row", *outputs)
    yield Sides(ours, partial(three_judges, file), partial(judge, folder, rows))


CONTESTS = [Contest("consensus", "`jam clean`", "scikit-learn's three judges", consensus, 2_000, 30_000, 500_000)]
