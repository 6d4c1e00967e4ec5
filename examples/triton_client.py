"""Scores one payment through the Open Inference Protocol, with Triton's client.

First: pip install 'tritonclient[grpc]' && jam demo && jam serve jam-demo/fraud.jam
"""

import sys

import numpy as np
import tritonclient.grpc as triton

NUMBERS = {
    "amount": 899,
    "hour": 3,
    "km_from_home": np.nan,
    "payments_last_hour": 2,
    "customer_age": 41,
    "account_days": 1520,
}
TEXTS = {"merchant": "electronics", "channel": "online", "new_device": "yes"}

inputs = [
    triton.InferInput(name, [1], "FP64").set_data_from_numpy(np.array([value], float))
    for name, value in NUMBERS.items()
]
inputs += [
    triton.InferInput(name, [1], "BYTES").set_data_from_numpy(np.array([value], object))
    for name, value in TEXTS.items()
]
with triton.InferenceServerClient(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:7701") as client:
    reply = client.infer("fraud", inputs)

print(f"{reply.as_numpy('score')[0]:.6f} from version {reply.get_response().model_version}")
