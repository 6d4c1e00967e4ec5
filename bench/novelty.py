"""How many attacks of types that training lacks are caught at 1% false alarms, with and without `--novelty`.

bench/run novelty TRAIN TEST --label label --normal normal --ignore difficulty

The label names each row's type. The model learns only whether a row is an attack.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import JAM

FALSE_ALARMS = 0.01


def alarms(outputs: pd.DataFrame, is_normal: pd.Series) -> pd.Series:
    """Any output may raise one. Each flags the same share of normal rows, the most that keeps the total in bounds."""
    # Ties are broken at random, or a large one at the top would raise no alarm at all.
    outputs = outputs.sample(frac=1, random_state=0).rank(method="first").sort_index()
    raised = pd.Series(False, outputs.index)
    for share in np.linspace(FALSE_ALARMS, 0, 101):
        raised = (outputs > outputs[is_normal].quantile(1 - share, interpolation="higher")).any(axis=1)
        if raised[is_normal].mean() <= FALSE_ALARMS:
            break
    return raised


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--label", required=True)
    parser.add_argument("--normal", required=True, help="the type that is no attack")
    parser.add_argument("--ignore", type=lambda names: names.split(","), default=[])
    parser.add_argument("--method", default="auto")
    options = parser.parse_args()
    train, types = pd.read_csv(options.train), pd.read_csv(options.test)[options.label]
    with tempfile.TemporaryDirectory() as scratch:
        rows, model, scores = (str(Path(scratch) / name) for name in ["rows.csv", "model.jam", "scores.csv"])
        is_attack = (train[options.label] != options.normal).astype(int)
        train.drop(columns=[options.label, *options.ignore]).assign(attack=is_attack).to_csv(rows, index=False)
        flags = ["--label", "attack", "--positive", "1", "--sites", "4", f"--novelty={options.method}"]
        subprocess.run([JAM, "train", rows, *flags, "--out", model], check=True, stdout=subprocess.DEVNULL)
        subprocess.run([JAM, "predict", model, str(options.test), "--out", scores], check=True)
        outputs = pd.read_csv(scores)
    # Near 1 the score has too few digits to rank by.
    outputs["score"] = -outputs["p_0"]

    is_normal, is_new = types == options.normal, ~types.isin(train[options.label])
    groups = {"normal rows": is_normal, "attacks of new types": is_new, "other attacks": ~is_normal & ~is_new}
    raised = {
        "`score`": alarms(outputs[["score"]], is_normal),
        "`novelty`": alarms(outputs[["novelty"]], is_normal),
        "either": alarms(outputs[["score", "novelty"]], is_normal),
        "`prediction`, as trained": outputs["prediction"] == 1,
        "`prediction` or `novel`, as trained": (outputs["prediction"] == 1) | (outputs["novel"] == 1),
    }
    print("| Alarm by | " + " | ".join(f"Of {rows.sum():,} {name}" for name, rows in groups.items()) + " |")
    print("|---|--:|--:|--:|")
    for name, alarm in raised.items():
        cells = (f"{alarm[rows].sum():,} ({alarm[rows].mean():.1%})" for rows in groups.values())
        print(f"| {name} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
