"""LightGBM, XGBoost and CatBoost as peers: reading all sites' files with pyarrow, and fitting on the pooled rows."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import xgboost
from shapes import Case

Predict = Callable[[pd.DataFrame], np.ndarray]
# As many trees, as deep, as the peers grow when they are `fixed`. jam still samples rows and merges bins.
FIXED = ["--learners", "joint-booster", "--meta", "none"] + [
    f"--set=joint-booster.{setting}" for setting in ("trees=200", "depth=6", "leaves=64", "rate=0.1", "columns=1")
]


def read(case: Case, files: list[Path], like: pd.DataFrame | None = None) -> pd.DataFrame:
    """Text columns and the label become categories: their own, or those of `like`."""
    options = pyarrow.csv.ConvertOptions(strings_can_be_null=True, column_types={case.label: pa.string()})
    tables = [pyarrow.csv.read_csv(file, convert_options=options) for file in files]
    rows = pa.concat_tables(tables, promote_options="permissive").to_pandas(strings_to_categorical=True)
    for name in rows.select_dtypes("category") if like is not None else []:
        rows[name] = rows[name].cat.set_categories(like[name].cat.categories)  # type: ignore[index]
    return rows.drop(columns=case.ignore)


def with_early_stopping(make: Callable[..., Any], fit: Callable[..., int], x: pd.DataFrame, y: np.ndarray) -> Predict:
    """Finds the number of trees on a fifth of the rows, then refits on all of them, as jam does."""
    held = np.random.default_rng(0).random(len(y)) < 0.2
    trees = fit(make(n_estimators=2000), x[~held], y[~held], [(x[held], y[held])])
    return make(n_estimators=max(1, round(1.1 * trees))).fit(x, y).predict_proba


def fit_lightgbm(x: pd.DataFrame, y: np.ndarray, fixed: bool) -> Predict:
    if fixed:
        return lightgbm.LGBMClassifier(n_estimators=200, max_depth=6, num_leaves=64, verbose=-1).fit(x, y).predict_proba

    def make(**more: Any) -> Any:
        settings = {"reg_lambda": 5, "min_child_samples": 10, "colsample_bytree": 0.6, "max_delta_step": 2}
        return lightgbm.LGBMClassifier(verbose=-1, **settings, **more)

    def fit(model: Any, x: pd.DataFrame, y: np.ndarray, held: list[Any]) -> int:
        stopping = lightgbm.early_stopping(30, verbose=False)
        return model.fit(x, y, eval_X=held[0][0], eval_y=held[0][1], callbacks=[stopping]).best_iteration_

    return with_early_stopping(make, fit, x, y)


def fit_xgboost(x: pd.DataFrame, y: np.ndarray, fixed: bool) -> Predict:
    def make(**more: Any) -> Any:
        return xgboost.XGBClassifier(learning_rate=0.1, max_depth=6, enable_categorical=True, **more)

    def fit(model: Any, x: pd.DataFrame, y: np.ndarray, held: list[Any]) -> int:
        return 1 + model.set_params(early_stopping_rounds=30).fit(x, y, eval_set=held, verbose=False).best_iteration

    return make(n_estimators=200).fit(x, y).predict_proba if fixed else with_early_stopping(make, fit, x, y)


def fit_catboost(x: pd.DataFrame, y: np.ndarray, fixed: bool) -> Predict:
    text = list(x.select_dtypes("category"))

    def with_codes(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**{name: rows[name].cat.codes for name in text})

    settings = {"iterations": 200, "depth": 6, "learning_rate": 0.1} if fixed else {}
    model = catboost.CatBoostClassifier(verbose=0, cat_features=text, allow_writing_files=False, **settings)
    model.fit(with_codes(x), y)
    return lambda rows: model.predict_proba(with_codes(rows))


PEERS = {"lightgbm": fit_lightgbm, "xgboost": fit_xgboost, "catboost": fit_catboost}


def fit(peer: str, case: Case, fixed: bool) -> tuple[pd.DataFrame, Predict]:
    """The pooled rows, and the peer's model of them."""
    rows = read(case, case.sites)
    return rows, PEERS[peer](rows.drop(columns=case.label), rows[case.label].cat.codes.to_numpy(), fixed)


def test_loss(case: Case, rows: pd.DataFrame, predict: Predict) -> float:
    test = read(case, [case.test], rows)
    chances = predict(test.drop(columns=case.label))[np.arange(len(test)), test[case.label].cat.codes]
    return float(-np.log(chances.clip(1e-7)).mean())
