"""What the contests of the scoring service cannot show. bench/servers.py says what it needs.

bench/run serving load                  calls a second and latency, through each API and beside MLServer
bench/run serving soak [--minutes 10]   steady calls while the model is swapped every three seconds
"""

import argparse
import collections
import contextlib
import http.client
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import grpc
import numpy as np
import servers
from fitted import Problem
from servers import Call, Sender, Server, inference_call, json_call, native_call


def measure(name: str, server: Server, call: Call, count: int) -> tuple[float, float]:
    """Prints and returns the calls a second with 64 at once, and the 99th percentile of lone calls in ms."""
    with tempfile.TemporaryDirectory() as scratch:
        sender, times = Sender.of(server, call, Path(scratch, "body")), Path(scratch, "times")
        rate = float(re.findall(r"([\d.]+) req/s", sender.send(count, "-m64" if call.is_grpc else "-c64"))[0])
        sender.send(3000, f"--log-file={times}")
        median, tail = np.percentile(np.loadtxt(times)[:, 2], [50, 99]) / 1000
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
    connection.request("POST", call.path, call.body())
    reply = connection.getresponse()
    body = reply.read()
    if reply.status != 200:
        raise RuntimeError(f"{reply.status} {body!r}")
    return body


def load(problem: Problem) -> None:
    model, row = problem.booster(), problem.numbers(1)
    print(f"{'one row a call':<44}{'calls/s':>10}{'p50 ms':>10}{'p99 ms':>10}   (64 at once; latency of lone calls)")
    with servers.serving(model) as server:
        our_rate, our_tail = measure("Open Inference, gRPC", server, inference_call(row), 100_000)
        measure("native gRPC", server, native_call(row), 50_000)
        measure("JSON", server, json_call(row), 50_000)
        batch, batches = json_call(problem.numbers(50_000)), []
        connection = http.client.HTTPConnection("127.0.0.1", server.http_port)
        with repeating(lambda: batches.append(len(post(connection, batch))), 0):
            measure(f"native gRPC, beside {len(batch.body()) >> 20} MiB batches", server, native_call(row), 50_000)
        print(f"  ({len(batches)} batches were answered meanwhile)")

    with servers.serving_with_tls(model) as server:
        measure("native gRPC, TLS, key", server, native_call(row), 50_000)
        measure("native gRPC, TLS, key, three reasons", server, native_call(row, 3), 5_000)

    with servers.mlserver(problem.peer("LightGBM"), threads=1) as server:
        rate, tail = measure("MLServer with LightGBM, gRPC", server, inference_call(row), 5_000)
    print(f"{our_rate / rate:.1f} times MLServer's calls a second, at {our_tail / tail:.2f} of its p99")


def resident_mib(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def soak(problem: Problem, minutes: float, rate: float) -> None:
    """More models than the server keeps in memory take turns, and connections are retired every 20 seconds."""
    models = itertools.cycle([replace(problem, rounds=rounds).booster() for rounds in range(100, 160, 10)])
    served, row, swaps = problem.folder / "model.jam", problem.numbers(1), itertools.count()
    outcomes: list[tuple[int, float]] = []
    failures: list[str] = []

    def swap() -> None:
        Path(shutil.copy(next(models), problem.folder / "draft")).replace(served)
        next(swaps)

    def tally(call: Callable[[], tuple[int, float]]) -> Callable[[], None]:
        def attempt() -> None:
            try:
                outcomes.append(call())
            except (OSError, RuntimeError, http.client.HTTPException, grpc.RpcError) as error:
                failures.append(repr(error))

        return attempt

    swap()
    with servers.listening("serve", served, "--max-connection-age", "20s", "--score-log", os.devnull) as server:
        address = f"127.0.0.1:{server.grpc_port}"
        # With retries off, a call that the server drops shows as a failure.
        stub = servers.NATIVE_SERVICES.ScoringServiceStub(grpc.insecure_channel(address, [("grpc.enable_retries", 0)]))
        connection, request, call = http.client.HTTPConnection(address), servers.native_request(row), json_call(row, 3)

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
                print(f"{step * minutes / 10:5.1f} min {counts} {resident_mib(server.pid):7.1f} MiB", flush=True)

    scores_by_version = collections.Counter(version for version, _ in set(outcomes))
    print(f"{next(swaps) - 1} swaps among {len(scores_by_version)} versions")
    if failures or max(scores_by_version.values()) > 1:
        sys.exit(f"failed calls: {failures[:5]}; distinct scores by version: {dict(scores_by_version)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("test", choices=["load", "soak"])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--rate", type=float, default=500, help="the most calls a second in the soak")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        problem = Problem(Path(scratch), is_mixed=False)
        if flags.test == "load":
            load(problem)
        else:
            soak(problem, flags.minutes, flags.rate)


if __name__ == "__main__":
    main()
