version: v2
modules:
  - path: protos
lint:
  use: [STANDARD]
  # The Open Inference Protocol fixes these names.
  ignore: [protos/inference]
  # Only jam itself speaks the federation protocol, whose calls share messages such as `Job`.
  ignore_only:
    RPC_REQUEST_RESPONSE_UNIQUE: [protos/jam/federation]
    RPC_REQUEST_STANDARD_NAME: [protos/jam/federation]
    RPC_RESPONSE_STANDARD_NAME: [protos/jam/federation]
