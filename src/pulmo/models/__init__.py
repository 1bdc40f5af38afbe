"""The bundled weights. Each has a model card beside it."""

import hashlib
import os
from functools import cache
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent


@cache
def version(file_name: str) -> str:
    """Names the exact weights: the start of their SHA-256."""
    return hashlib.sha256((FOLDER / file_name).read_bytes()).hexdigest()[:12]


@cache
def onnx_session(file_name: str) -> Any:
    """A session on one thread. Callers run slices side by side, which is faster than splitting each."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import; without it ONNX Runtime reports usage
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the caller's program imported it first
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(FOLDER / file_name, options, providers=["CPUExecutionProvider"])
