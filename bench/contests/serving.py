"""Scoring calls through each interface. A size is the rows in a call, each of 24 numbers.

h2load sends a body that was built beforehand, one call after another on one connection: 1,000 calls of one row, or 5 of
more. So the time for one row, in ms, is also the microseconds for a call. A stream carries that many messages, without
waiting for replies, and its peer gets that many calls, 64 at once.

Both servers have 200 trees of depth 6. MLServer has only the Open Inference Protocol, so it answers our own gRPC in
that protocol's gRPC, and our own JSON in its REST. LightGBM has one thread for a row, and all cores for more.

A baseline is the same gRPC call to a plain `jam serve`, without the feature.
"""

import atexit
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cache, partial
from http.client import HTTPConnection
from pathlib import Path

import grpc
import lightgbm
import numpy as np
import pyarrow.csv
import servers
from common import JAM, jam, running
from contest import Contest, Sides
from fitted import Problem
from servers import INFERENCE, NATIVE, Call, Sender, Server, inference_call, json_call, native_call, rest_call

SMALL, LARGE, LARGEST = 1, 10_000, 100_000


def problem_in(folder: Path) -> Problem:
    return Problem(folder, is_mixed=False)


def call_count(rows: int) -> int:
    return 1_000 if rows == 1 else 5


@cache
def rival(model: Path, threads: int) -> Server:
    """It takes seconds to start, so it stays for the next contest."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(servers.mlserver(model, threads))


def reply(server: Server, call: Call) -> bytes:
    """To the first message."""
    if not call.is_grpc:
        with closing(HTTPConnection("127.0.0.1", server.http_port)) as connection:
            connection.request("POST", call.path, call.body(), {"content-type": "application/json"})
            return connection.getresponse().read()
    address, options = f"localhost:{server.grpc_port}", [("grpc.max_receive_message_length", servers.MOST_BYTES)]
    trust = server.certificate and grpc.ssl_channel_credentials(server.certificate.read_bytes())
    with grpc.secure_channel(address, trust, options) if trust else grpc.insecure_channel(address, options) as channel:
        headers = [("authorization", f"Bearer {server.key}")] if server.key else []
        return list(channel.stream_stream(call.path)(iter(call.messages[:1]), metadata=headers))[0]


def scores(server: Server, call: Call) -> np.ndarray:
    body, method, outputs = reply(server, call), call.path.rpartition("/")[2], ("score", "predict")
    if method == "score":
        return np.array([result["score"] for result in json.loads(body)["results"]])
    if method == "infer":
        return np.array(next(output["data"] for output in json.loads(body)["outputs"] if output["name"] in outputs))
    if method == "ModelInfer":
        answer = INFERENCE.ModelInferResponse.FromString(body)
        place, output = next((at, each) for at, each in enumerate(answer.outputs) if each.name in outputs)
        if answer.raw_output_contents:
            return np.frombuffer(answer.raw_output_contents[place], "f4" if output.datatype == "FP32" else "f8")
        return np.array(output.contents.fp32_contents or output.contents.fp64_contents)
    is_stream = method == "ScoreStream"
    answer = (
        NATIVE.ScoreStreamResponse.FromString(body).response if is_stream else NATIVE.ScoreResponse.FromString(body)
    )
    return np.array([result.score for result in answer.results])


def check_ours(server: Server, call: Call, model: Path, rows: Path) -> None:
    out = rows.with_name("scores.csv")
    jam("predict", model, rows, "--out", out)
    expected = pyarrow.csv.read_csv(out)["score"].to_numpy()
    np.testing.assert_array_equal(scores(server, call).astype(np.float32), expected.astype(np.float32))


def against_mlserver(
    build: Callable[[np.ndarray], Call], build_peers: Callable[[np.ndarray], Call], folder: Path, count: int
) -> Iterator[Sides]:
    problem = problem_in(folder)
    model, peer_model, rows = problem.booster(), problem.peer("LightGBM"), problem.rows(count)
    call, calls = build(problem.numbers(count)), call_count(count)
    is_stream = len(call.messages) > 1
    peer_server = rival(peer_model, 1 if count == 1 else os.cpu_count() or 1)
    peer_call = build_peers(problem.numbers(min(count, LARGE)))

    with servers.serving(model) as server:

        def judge() -> None:
            check_ours(server, call, model, rows)
            expected = lightgbm.Booster(model_file=peer_model).predict(problem.numbers(count))
            np.testing.assert_allclose(scores(peer_server, peer_call), np.asarray(expected), 1e-5)

        ours, peer = Sender.of(server, call, folder / "ours"), Sender.of(peer_server, peer_call, folder / "peer")
        yield Sides(
            lambda: ours.send(1 if is_stream else calls),
            lambda: peer.send(calls, f"-m{64 if is_stream else 1}"),
            judge,
        )


Start = Callable[[Path], AbstractContextManager[Server]]


def against_plain(
    start: Start, folder: Path, count: int, reasons: int = 0, fit: Callable[[Problem], Path] = Problem.booster
) -> Iterator[Sides]:
    problem = problem_in(folder)
    model, rows, calls = fit(problem), problem.rows(count), call_count(count)
    call = native_call(problem.numbers(count), reasons)
    plain_call = native_call(problem.numbers(count)) if reasons else call
    with start(model) as server, servers.serving(problem.booster()) as plain_server:

        def judge() -> None:
            check_ours(server, call, model, rows)
            check_ours(plain_server, plain_call, problem.booster(), rows)
            if any(len(row.reasons) != reasons for row in NATIVE.ScoreResponse.FromString(reply(server, call)).results):
                raise AssertionError(f"a row lacks its {reasons} reasons")

        ours, plain = Sender.of(server, call, folder / "ours"), Sender.of(plain_server, plain_call, folder / "peer")
        yield Sides(lambda: ours.send(calls), lambda: plain.send(calls), judge)


@contextmanager
def logging_scores(model: Path) -> Iterator[Server]:
    with tempfile.NamedTemporaryFile() as log, servers.serving(model, "--score-log", log.name) as server:
        yield server
        if not log.readline():
            raise AssertionError("the score log is empty")


@contextmanager
def coordinating(model: Path) -> Iterator[Server]:
    """A coordinator that has trained the same model, and keeps it for the next start."""
    problem, state = problem_in(model.parent), model.with_name("hub")
    with servers.listening("coordinator", "--insecure", "--state", state) as server:
        hub = f"--coordinator=http://127.0.0.1:{server.grpc_port}"
        if "serving" not in jam("models", hub, "--json"):
            rows = problem.training_rows()
            with running([JAM, "agent", hub, "--site", rows.stem, "--data", rows]):
                jam("train", hub, "--label=label", "--name=model", "--min-sites=1", *problem.booster_flags())
        yield server


def interface(name: str, build: Callable[[np.ndarray], Call], peers: Callable[[np.ndarray], Call]) -> Contest:
    return Contest(
        "Scoring", name, "MLServer, LightGBM", partial(against_mlserver, build, peers), SMALL, LARGE, LARGEST
    )


def baseline(feature: str, prepare: Callable[[Path, int], Iterator[Sides]]) -> Contest:
    return Contest(feature, "gRPC", "a plain call", prepare, SMALL, LARGE, is_baseline=True)


raw_call = partial(inference_call, is_raw=True)

CONTESTS = [
    interface("gRPC", native_call, inference_call),
    interface("gRPC stream", lambda rows: servers.stream_call(rows, call_count(len(rows))), inference_call),
    interface("HTTP JSON", json_call, rest_call),
    interface("Open Inference gRPC, typed", inference_call, inference_call),
    interface("Open Inference gRPC, raw", raw_call, raw_call),
    interface("Open Inference REST", rest_call, rest_call),
    baseline("TLS and a key", partial(against_plain, servers.serving_with_tls)),
    baseline("Three reasons", partial(against_plain, servers.serving, reasons=3)),
    baseline("A detector", partial(against_plain, servers.serving, fit=Problem.detector)),
    baseline("The score log", partial(against_plain, logging_scores)),
    baseline("A coordinator", partial(against_plain, coordinating)),
]
