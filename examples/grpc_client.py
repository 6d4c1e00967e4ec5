"""Scores one payment over gRPC, with a client generated from the .proto file as it starts.

First: pip install grpcio-tools && jam demo && jam serve jam-demo/fraud.jam
"""

import sys
from pathlib import Path

import grpc

PAYMENT = {
    "amount": 899,
    "merchant": "electronics",
    "channel": "online",
    "hour": 3,
    "km_from_home": None,
    "payments_last_hour": 2,
    "new_device": "yes",
    "customer_age": 41,
    "account_days": 1520,
}

sys.path.append(str(Path(__file__).resolve().parents[1] / "proto/protos"))
messages, services = grpc.protos_and_services("jam/v1/scoring.proto")

cells = [
    messages.Cell(text=value) if isinstance(value, str) else messages.Cell(number=value) for value in PAYMENT.values()
]
request = messages.ScoreRequest(model="fraud", columns=PAYMENT, rows=[messages.Row(cells=cells)], reasons=3)
with grpc.insecure_channel(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:7701") as channel:
    reply = services.ScoringServiceStub(channel).Score(request, timeout=5)

for result in reply.results:
    print(f"{result.score:.6f} from version {reply.version}")
    for reason in result.reasons:
        print(f"  {reason.column} {reason.contribution:+.2f}")
