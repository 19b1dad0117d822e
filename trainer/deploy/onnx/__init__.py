"""From MXNet's operators to ONNX's. Needs the `onnx` extra."""
