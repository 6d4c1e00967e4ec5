"""The examples and other people's clients get the scores that `jam predict` gives. `.ci/clients` runs this."""

import csv
import io
import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import jsonschema
import numpy as np
import openapi_spec_validator
import pytest
import tritonclient.grpc
import tritonclient.http
from prometheus_client.openmetrics.parser import text_string_to_metric_families

JAM = os.environ["JAM_BINARY"]
EXAMPLES = Path(__file__).parents[2] / "examples"
EXAMPLE_PAYMENT = """\
amount,merchant,channel,hour,km_from_home,payments_last_hour,new_device,customer_age,account_days
899,electronics,online,3,,2,yes,41,1520
"""
TEXT_COLUMNS = {"merchant", "channel", "new_device"}


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=300, **options).stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    run(JAM, "demo", "--dir", folder)
    return folder


@pytest.fixture(scope="module")
def address(demo):
    command = [JAM, "serve", demo / "fraud.jam", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        try:
            yield next(line["url"] for line in map(json.loads, server.stderr) if "url" in line).removeprefix("http://")
        finally:
            server.kill()


@pytest.fixture(scope="module")
def payments(demo):
    return (demo / "north.csv").read_text()


def predicted(demo, payments):
    return list(csv.DictReader(io.StringIO(run(JAM, "predict", demo / "fraud.jam", "-", input=payments))))


def call(address, path, body=None):
    try:
        with urllib.request.urlopen(f"http://{address}{path}", body and json.dumps(body).encode(), timeout=60) as reply:
            return reply.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.read().decode()


@pytest.mark.parametrize("example", sorted({path.name for path in EXAMPLES.glob("*.*")} - {"make_streams.py"}))
def test_example(example, demo, address):
    if example.endswith(".py"):
        score = float(run(sys.executable, EXAMPLES / example, address).split()[0])
    else:
        [result] = json.loads(run(EXAMPLES / example, address))["results"]
        assert result["id"] == "payment-17" and len(result["reasons"]) == 3
        score = result["score"]
    assert score == pytest.approx(float(predicted(demo, EXAMPLE_PAYMENT)[0]["score"]), abs=1e-5)


@pytest.mark.parametrize("triton", [tritonclient.grpc, tritonclient.http])
def test_tritons_clients_with_their_defaults(triton, demo, address, payments):
    rows, inputs = list(csv.DictReader(io.StringIO(payments))), []
    for name in rows[0]:
        if name in TEXT_COLUMNS | {"fraud"}:
            datatype, values = "BYTES", np.array([[row[name]] for row in rows], object)
        else:
            datatype, values = "FP32", np.array([[row[name] or "nan"] for row in rows], np.float32)
        inputs.append(triton.InferInput(name, values.shape, datatype).set_data_from_numpy(values))
    with triton.InferenceServerClient(address) as client:
        assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("fraud", "1")
        assert not client.is_model_ready("nobody")
        assert "km_from_home" in str(client.get_model_metadata("fraud"))
        reply = client.infer("fraud", inputs)
    expected = predicted(demo, payments)
    assert [name.decode() for name in reply.as_numpy("prediction")] == [row["prediction"] for row in expected]
    probabilities = [[float(row["p_no"]), float(row["p_yes"])] for row in expected]
    np.testing.assert_allclose(reply.as_numpy("probabilities"), probabilities, atol=1e-5)


def test_grpcurl_finds_the_services_and_their_health(address):
    services = run("grpcurl", "-plaintext", address, "list").split()
    assert services == ["grpc.health.v1.Health", "inference.GRPCInferenceService", "jam.v1.ScoringService"]
    for service in ["", "jam.v1.ScoringService"]:
        request = json.dumps({"service": service})
        reply = run("grpcurl", "-plaintext", "-d", request, address, "grpc.health.v1.Health/Check")
        assert json.loads(reply) == {"status": "SERVING"}


def test_replies_fit_the_openapi_description(address, payments):
    description = json.loads(call(address, "/openapi.json"))
    openapi_spec_validator.validate(description)
    request = {"rows": [next(csv.DictReader(io.StringIO(payments))) | {"id": 7, "amount": None}], "reasons": 2}
    scored = json.loads(call(address, "/v1/models/fraud/score", request))
    of_detectors = {"flagged", "novel", "novelty"}
    assert set(scored["results"][0]) | of_detectors == set(description["components"]["schemas"]["Result"]["properties"])
    for schema, document in {
        "ScoreRequest": request,
        "ScoreResponse": scored,
        "Models": json.loads(call(address, "/v1/models")),
        "Model": json.loads(call(address, "/v1/models/fraud/versions/1")),
        "Error": json.loads(call(address, "/v1/models/nobody")),
    }.items():
        jsonschema.validate(
            document, {"$ref": f"#/components/schemas/{schema}", "components": description["components"]}
        )


def test_prometheus_reads_the_metrics_and_training_rows_show_no_drift(address, demo):
    rows = [row for bank in ["north", "east", "south", "west"] for row in csv.DictReader((demo / f"{bank}.csv").open())]
    np.random.default_rng(0).shuffle(rows)

    def drift_after(rows):
        assert "results" in json.loads(call(address, "/v1/models/fraud/score", {"rows": rows}))
        families = {family.name: family for family in text_string_to_metric_families(call(address, "/metrics"))}
        return {sample.labels["column"]: sample.value for sample in families["jam_drift_psi"].samples}

    assert max(drift_after(rows).values()) < 0.01
    in_cents = drift_after([row | {"amount": 100 * float(row["amount"])} for row in rows])
    assert [column for column, index in in_cents.items() if index > 0.1] == ["amount"]
