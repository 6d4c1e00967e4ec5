"""Scoring servers, ours and MLServer, and the calls that h2load sends them. Needs Debian's nghttp2-client, and openssl.

MLServer needs a virtual environment of its own. It is made where JAM_BENCH_MLSERVER points, or else under target/.
"""

import contextlib
import json
import os
import re
import secrets
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import grpc
import numpy as np
from common import JAM, free_port, running

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "proto/protos"))
NATIVE, NATIVE_SERVICES = grpc.protos_and_services("jam/v1/scoring.proto")
INFERENCE = grpc.protos("inference/inference.proto")

# Unless the two OpenTelemetry packages are held at one version, pip finds no solution.
MLSERVER_PACKAGES = ["mlserver==1.7.0", "mlserver-lightgbm==1.7.1"] + [
    f"opentelemetry-instrumentation-{part}==0.67b1" for part in ("fastapi", "grpc")
]
MOST_BYTES = 64 << 20


@dataclass(frozen=True)
class Server:
    """Its one model is called `model`."""

    pid: int
    grpc_port: int
    http_port: int
    # These come with TLS.
    certificate: Path | None = None
    key: str | None = None


@contextlib.contextmanager
def listening(*arguments: Any) -> Iterator[Server]:
    port = free_port()
    with running([JAM, *arguments, "--listen", f"127.0.0.1:{port}"], port) as pid:
        yield Server(pid, port, port)


@contextlib.contextmanager
def serving(model: Path, *flags: Any) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as scratch:
        link = Path(scratch, "model.jam")
        link.symlink_to(model)
        with listening("serve", link, *flags) as server:
            yield server


@contextlib.contextmanager
def serving_with_tls(model: Path) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as scratch:
        key, (keys, certificate, private) = secrets.token_hex(16), (Path(scratch, name) for name in "abc")
        keys.write_text(key)
        issue = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        subprocess.run([*issue.split(), "-keyout", private, "-out", certificate], check=True, capture_output=True)
        with serving(model, "--keys", keys, "--tls-cert", certificate, "--tls-key", private) as server:
            yield replace(server, certificate=certificate, key=key)


@contextlib.contextmanager
def mlserver(model: Path, threads: int) -> Iterator[Server]:
    """Serves a LightGBM model in the quickest way: in its main process, with no logs or metrics."""
    environment = Path(os.environ.get("JAM_BENCH_MLSERVER", ROOT / "target/bench-mlserver")).resolve()
    if not (environment / "bin/mlserver").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "--quiet", *MLSERVER_PACKAGES], check=True)
    ports = {f"{kind}_port": free_port() for kind in ("grpc", "http", "metrics")}
    settings = {"host": "127.0.0.1", "debug": False, "parallel_workers": 0, "metrics_endpoint": None, **ports}
    settings |= {"grpc_max_message_length": MOST_BYTES, "gzip_enabled": False}
    served = {"name": "model", "implementation": "mlserver_lightgbm.LightGBMModel", "parameters": {"uri": str(model)}}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "settings.json").write_text(json.dumps(settings))
        Path(scratch, "model-settings.json").write_text(json.dumps(served))
        command, variables = [environment / "bin/mlserver", "start", scratch], {"OMP_NUM_THREADS": str(threads)}
        with running(command, ports["grpc_port"], cwd=scratch, env=os.environ | variables) as pid:
            time.sleep(1)  # It listens before it has loaded the model.
            yield Server(pid, ports["grpc_port"], ports["http_port"])


@dataclass(frozen=True)
class Call:
    path: str
    # Several make a gRPC stream.
    messages: list[bytes]
    is_grpc: bool

    def body(self) -> bytes:
        return b"".join(struct.pack(">BI", 0, len(each)) * self.is_grpc + each for each in self.messages)


def names(rows: np.ndarray) -> list[str]:
    return [f"x{place}" for place in range(rows.shape[1])]


def native_request(rows: np.ndarray, reasons: int = 0) -> Any:
    sent = [{"cells": [{"number": value} for value in row]} for row in rows.tolist()]
    return NATIVE.ScoreRequest(model="model", columns=names(rows), rows=sent, reasons=reasons)


def native_call(rows: np.ndarray, reasons: int = 0) -> Call:
    return Call("/jam.v1.ScoringService/Score", [native_request(rows, reasons).SerializeToString()], True)


def stream_call(rows: np.ndarray, messages: int) -> Call:
    message = NATIVE.ScoreStreamRequest(request=native_request(rows)).SerializeToString()
    return Call("/jam.v1.ScoringService/ScoreStream", [message] * messages, True)


def json_call(rows: np.ndarray, reasons: int = 0) -> Call:
    columns = names(rows)
    request = {"rows": [dict(zip(columns, row, strict=True)) for row in rows.tolist()], "reasons": reasons}
    return Call("/v1/models/model/score", [json.dumps(request).encode()], False)


def inference_call(rows: np.ndarray, is_raw: bool = False) -> Call:
    request = INFERENCE.ModelInferRequest(model_name="model")
    tensor = request.inputs.add(name="rows", datatype="FP64", shape=rows.shape)
    if is_raw:
        request.raw_input_contents.append(rows.tobytes())
    else:
        tensor.contents.fp64_contents.extend(rows.ravel().tolist())
    return Call("/inference.GRPCInferenceService/ModelInfer", [request.SerializeToString()], True)


def rest_call(rows: np.ndarray) -> Call:
    tensor = {"name": "rows", "datatype": "FP64", "shape": rows.shape, "data": rows.ravel().tolist()}
    return Call("/v2/models/model/infer", [json.dumps({"inputs": [tensor]}).encode()], False)


@dataclass(frozen=True)
class Sender:
    """h2load on one connection, with the body already in a file. JSON goes over HTTP/1.1, as from most clients."""

    command: list[str]
    reply_bytes: int

    @staticmethod
    def of(server: Server, call: Call, body: Path) -> "Sender":
        body.write_bytes(call.body())
        headers = ["content-type: application/grpc", "te: trailers"] if call.is_grpc else []
        headers = headers or ["content-type: application/json"]
        headers += [f"authorization: Bearer {server.key}"] if server.key else []
        scheme, port = "https" if server.certificate else "http", server.grpc_port if call.is_grpc else server.http_port
        flags = [f"--data={body}", *(f"--header={header}" for header in headers), *["--h1"] * (not call.is_grpc)]
        command = ["h2load", *flags, f"{scheme}://127.0.0.1:{port}{call.path}"]
        return Sender(command, Sender(command, 0).run(1)[0])

    def run(self, count: int, *flags: str) -> tuple[int, str]:
        report = subprocess.run(
            [*self.command, f"-n{count}", *flags], check=True, capture_output=True, text=True
        ).stdout
        if f"status codes: {count} 2xx" not in report:
            sys.exit(f"some calls to {self.command[-1]} failed:\n{report}")
        return int(re.findall(r"\((\d+)\) data", report)[0]), report

    def send(self, count: int, *flags: str) -> str:
        """Returns h2load's report."""
        reply_bytes, report = self.run(count, *flags)
        # A refused gRPC call also has status 200, but no data.
        if reply_bytes == 0 or reply_bytes != count * self.reply_bytes:
            sys.exit(f"some calls to {self.command[-1]} got no answer")
        return report
