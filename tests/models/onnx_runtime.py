"""Checks an ONNX file, scores a CSV file with it, and prints the probabilities row by row as one JSON list."""

import csv
import json
import sys
from datetime import datetime

import numpy as np
import onnx
import onnxruntime


def number(row: dict[str, str], name: str) -> float:
    if name in row:
        return float(row[name] or "nan")
    column, part = name.rsplit(".", 1)
    if not row[column]:
        return float("nan")
    time = datetime.fromisoformat(row[column])
    return time.isoweekday() if part == "weekday" else float(getattr(time, part))


def main(model: str, table: str) -> None:
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model)
    with open(table, encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    feed = {
        column.name: np.array([[row[column.name]] for row in rows], dtype=object)
        if column.type == "tensor(string)"
        else np.array([[number(row, column.name)] for row in rows], dtype=np.float32)
        for column in session.get_inputs()
    }
    print(json.dumps(session.run(["probabilities"], feed)[0].ravel().tolist()))


if __name__ == "__main__":
    main(*sys.argv[1:])
