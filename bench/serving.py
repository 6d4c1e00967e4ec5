"""Measures the scoring service. Needs h2load (Debian's nghttp2-client) and openssl.

    bench/run serving load [--mlserver VENV]   calls a second and latency, through each API
    bench/run serving soak [--minutes 10]      steady calls while the model is swapped every three seconds

For the comparison, install mlserver and mlserver-lightgbm in a virtual environment of their own. The model is trained
on generated rows, unless --data names CSV files (one for each site) whose columns are all numbers.
"""

import argparse
import collections
import contextlib
import csv
import http.client
import itertools
import json
import os
import re
import secrets
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
import numpy as np
from common import JAM, free_port

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "proto/protos"))
NATIVE, NATIVE_SERVICES = grpc.protos_and_services("jam/v1/scoring.proto")
INFERENCE = grpc.protos("inference/inference.proto")
SCORE_PATH = "/v1/models/model/score"

Row = dict[str, float]

TRAIN_LIGHTGBM = """
import sys, lightgbm, pandas
label, *files = sys.argv[1:]
rows = pandas.concat(map(pandas.read_csv, files)).sample(frac=1, random_state=0)
x, y, cut = rows.drop(columns=label).to_numpy(), pandas.factorize(rows[label])[0], len(rows) * 4 // 5
settings = {"objective": "binary", "learning_rate": 0.05, "lambda_l2": 5, "max_delta_step": 2, "verbose": -1}
parts = lightgbm.Dataset(x[:cut], y[:cut]), lightgbm.Dataset(x[cut:], y[cut:])
stop = lightgbm.early_stopping(30, verbose=False)
lightgbm.train(settings, parts[0], 2000, [parts[1]], callbacks=[stop]).save_model("model.bst")
"""


@dataclass
class Workload:
    folder: Path
    files: list[Path]
    label: str

    def row(self) -> Row:
        with self.files[0].open() as file:
            return {name: float(text) for name, text in next(csv.DictReader(file)).items() if name != self.label}

    def train(self, name: str, *flags: str) -> Path:
        out = self.folder / f"{name}.jam"
        subprocess.run(
            [JAM, "train", *self.files, "--label", self.label, "--out", out, *flags], check=True, capture_output=True
        )
        return out


def generate(folder: Path) -> list[Path]:
    """Four sites of 25,000 rows and 30 columns, with about one row in twenty positive."""
    random, files = np.random.default_rng(0), [folder / f"site-{site}.csv" for site in range(4)]
    for file in files:
        x = random.normal(size=(25_000, 30))
        log_odds = x[:, 0] * x[:, 1] + np.abs(x[:, 2]) + 2 * (x[:, 3] > 1) + x[:, 4:12].sum(axis=1) / 3 - 5.5
        y = random.random(len(x)) < 1 / (1 + np.exp(-log_odds))
        header = ",".join([*(f"x{column}" for column in range(30)), "label"])
        np.savetxt(file, np.column_stack([x, y]), "%.6g", ",", header=header, comments="")
    return files


@contextlib.contextmanager
def running(command: list[Any], port: int, **options: Any) -> Iterator[int]:
    """Yields the process's id once it listens."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            while True:
                if process.poll() is not None:
                    sys.exit(f"{command} ended with status {process.returncode}")
                with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield process.pid
        finally:
            process.terminate()


@contextlib.contextmanager
def serving(model: Path, *flags: Any) -> Iterator[tuple[str, int]]:
    port = free_port()
    with running([JAM, "serve", model, "--listen", f"127.0.0.1:{port}", *flags], port) as pid:
        yield f"127.0.0.1:{port}", pid


@contextlib.contextmanager
def mlserver(work: Workload, environment: Path) -> Iterator[str]:
    """With LightGBM, inference in its main process, one thread, and no logs or metrics."""
    train: list[Any] = [environment / "bin/python", "-c", TRAIN_LIGHTGBM, work.label, *work.files]
    subprocess.run(train, cwd=work.folder, check=True)
    ports = {f"{kind}_port": free_port() for kind in ("grpc", "http", "metrics")}
    settings = {"host": "127.0.0.1", "debug": False, "parallel_workers": 0, "metrics_endpoint": None, **ports}
    model = {"name": "model", "implementation": "mlserver_lightgbm.LightGBMModel", "parameters": {"uri": "./model.bst"}}
    (work.folder / "settings.json").write_text(json.dumps(settings))
    (work.folder / "model-settings.json").write_text(json.dumps(model))
    command = [environment / "bin/mlserver", "start", work.folder]
    with running(command, ports["grpc_port"], cwd=work.folder, env=os.environ | {"OMP_NUM_THREADS": "1"}):
        time.sleep(2)  # It listens before it has loaded the model.
        yield f"127.0.0.1:{ports['grpc_port']}"


@dataclass
class Call:
    path: str
    body: bytes
    headers: tuple[str, ...] = ()


def grpc_call(path: str, message: Any) -> Call:
    body = message.SerializeToString()
    return Call(path, struct.pack(">BI", 0, len(body)) + body, ("content-type: application/grpc", "te: trailers"))


def native_request(row: Row, reasons: int = 0) -> Any:
    cells = [NATIVE.Cell(number=value) for value in row.values()]
    return NATIVE.ScoreRequest(model="model", columns=row, rows=[NATIVE.Row(cells=cells)], reasons=reasons)


def native_call(row: Row, reasons: int = 0) -> Call:
    return grpc_call("/jam.v1.ScoringService/Score", native_request(row, reasons))


def inference_call(row: Row) -> Call:
    request = INFERENCE.ModelInferRequest(model_name="model")
    request.inputs.add(name="rows", datatype="FP64", shape=[1, len(row)]).contents.fp64_contents.extend(row.values())
    return grpc_call("/inference.GRPCInferenceService/ModelInfer", request)


def json_call(row: Row, reasons: int = 0, rows: int = 1) -> Call:
    return Call(SCORE_PATH, json.dumps({"rows": [row] * rows, "reasons": reasons}).encode())


def hammer(url: str, call: Call, count: int, streams: int, *headers: str) -> tuple[float, float, float]:
    """Calls a second, and the median and 99th percentile in ms, on one connection."""
    with tempfile.TemporaryDirectory() as scratch:
        body, times = Path(scratch, "body"), Path(scratch, "times")
        body.write_bytes(call.body)

        def send(count: int) -> tuple[int, float]:
            times.unlink(missing_ok=True)
            flags = [f"--header={header}" for header in call.headers + headers]
            command = ["h2load", f"-n{count}", "-c1", f"-m{streams}", f"--data={body}", f"--log-file={times}", *flags]
            report = subprocess.run([*command, url + call.path], check=True, capture_output=True, text=True).stdout
            if f"status codes: {count} 2xx" not in report:
                sys.exit(f"some calls to {call.path} failed:\n{report}")
            return int(re.findall(r"\((\d+)\) data", report)[0]), float(re.findall(r"([\d.]+) req/s", report)[0])

        # A refused gRPC call also has status 200, but no data.
        (warm_up_bytes, _), (reply_bytes, rate) = send(streams), send(count)
        if warm_up_bytes == 0 or reply_bytes * streams != warm_up_bytes * count:
            sys.exit(f"some calls to {call.path} got no answer")
        median, tail = np.percentile(np.loadtxt(times)[:, 2], [50, 99]) / 1000
        return rate, median, tail


def measure(name: str, url: str, call: Call, count: int, *headers: str) -> tuple[float, float]:
    (rate, _, _), (_, median, tail) = hammer(url, call, count, 64, *headers), hammer(url, call, 3000, 1, *headers)
    print(f"{name:<44}{rate:>10.0f}{median:>10.3f}{tail:>10.3f}", flush=True)
    return rate, tail


@contextlib.contextmanager
def repeating(action: Callable[[], None], pause: float) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(pause):
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def post(connection: http.client.HTTPConnection, call: Call) -> bytes:
    connection.request("POST", call.path, call.body)
    reply = connection.getresponse()
    body = reply.read()
    if reply.status != 200:
        raise RuntimeError(f"{reply.status} {body!r}")
    return body


def load(work: Workload, peer: Path | None) -> None:
    model, row = work.train("model"), work.row()
    print(f"{'one row a call':<44}{'calls/s':>10}{'p50 ms':>10}{'p99 ms':>10}   (64 at once; latency of lone calls)")
    with serving(model) as (address, _):
        url = f"http://{address}"
        our_rate, our_tail = measure("Open Inference, gRPC", url, inference_call(row), 100_000)
        measure("native gRPC", url, native_call(row), 50_000)
        measure("JSON", url, json_call(row), 50_000)
        batch, connection, batches = json_call(row, rows=50_000), http.client.HTTPConnection(address), []
        with repeating(lambda: batches.append(len(post(connection, batch))), 0):
            measure(f"native gRPC, beside {len(batch.body) >> 20} MiB batches", url, native_call(row), 50_000)
        print(f"  ({len(batches)} batches were answered meanwhile)")

    key, (keys, certificate, private) = secrets.token_hex(16), (work.folder / name for name in ("keys", "cert", "key"))
    keys.write_text(key)
    issue = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    subprocess.run([*issue.split(), "-keyout", private, "-out", certificate], check=True, capture_output=True)
    with serving(model, "--keys", keys, "--tls-cert", certificate, "--tls-key", private) as (address, _):
        url, header = f"https://{address}", f"authorization: Bearer {key}"
        measure("native gRPC, TLS, key", url, native_call(row), 50_000, header)
        measure("native gRPC, TLS, key, three reasons", url, native_call(row, 3), 5_000, header)
        measure("JSON, TLS, key, three reasons", url, json_call(row, 3), 5_000, header)

    if peer:
        with mlserver(work, peer) as address:
            rate, tail = measure("MLServer with LightGBM, gRPC", f"http://{address}", inference_call(row), 5_000)
        print(f"{our_rate / rate:.1f} times MLServer's calls a second, at {our_tail / tail:.2f} of its p99")


def resident_mib(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def soak(work: Workload, minutes: float, rate: float) -> None:
    """More models than the server keeps in memory take turns, and connections are retired every 20 seconds."""
    settings = [
        ["--learners", "joint-booster", "--meta", "none", "--set", f"joint-booster.trees={100 + 10 * n}"]
        for n in range(6)
    ]
    models = itertools.cycle([work.train(f"model-{number}", *flags) for number, flags in enumerate(settings)])
    served, row, swaps = work.folder / "model.jam", work.row(), itertools.count()
    outcomes: list[tuple[int, float]] = []
    failures: list[str] = []

    def swap() -> None:
        Path(shutil.copy(next(models), work.folder / "draft")).replace(served)
        next(swaps)

    def tally(call: Callable[[], tuple[int, float]]) -> Callable[[], None]:
        def attempt() -> None:
            try:
                outcomes.append(call())
            except (OSError, RuntimeError, http.client.HTTPException, grpc.RpcError) as error:
                failures.append(repr(error))

        return attempt

    swap()
    with serving(served, "--max-connection-age", "20s", "--score-log", os.devnull) as (address, pid):
        # With retries off, a call that the server drops shows as a failure.
        stub = NATIVE_SERVICES.ScoringServiceStub(grpc.insecure_channel(address, [("grpc.enable_retries", 0)]))
        connection, request, call = http.client.HTTPConnection(address), native_request(row), json_call(row, 3)

        def over_grpc() -> tuple[int, float]:
            reply = stub.Score(request, timeout=60)
            return reply.version, float(np.float32(reply.results[0].score))

        def over_http() -> tuple[int, float]:
            reply = json.loads(post(connection, call))
            return reply["version"], float(np.float32(reply["results"][0]["score"]))

        with repeating(swap, 3), repeating(tally(over_grpc), 2 / rate), repeating(tally(over_http), 2 / rate):
            for step in range(1, 11):
                time.sleep(6 * minutes)
                counts = f"{len(outcomes):>9} calls {len(failures)} failed"
                print(f"{step * minutes / 10:5.1f} min {counts} {resident_mib(pid):7.1f} MiB", flush=True)

    scores_by_version = collections.Counter(version for version, _ in set(outcomes))
    print(f"{next(swaps) - 1} swaps among {len(scores_by_version)} versions")
    if failures or max(scores_by_version.values()) > 1:
        sys.exit(f"failed calls: {failures[:5]}; distinct scores by version: {dict(scores_by_version)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("test", choices=["load", "soak"])
    parser.add_argument("--data", type=Path, nargs="+", metavar="FILE")
    parser.add_argument("--label", default="label")
    parser.add_argument("--mlserver", type=Path, metavar="VENV")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--rate", type=float, default=500, help="the most calls a second in the soak")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        files = [file.resolve() for file in flags.data] if flags.data else generate(Path(scratch))
        work = Workload(Path(scratch), files, flags.label)
        if flags.test == "load":
            load(work, flags.mlserver and flags.mlserver.resolve())
        else:
            soak(work, flags.minutes, flags.rate)


if __name__ == "__main__":
    main()
