"""Opens ONNX models. Import ONNX Runtime only through this module, which keeps it from reporting to its maker."""

import os
from pathlib import Path
from typing import Any

from gridfuse_codegen.documents import too_large
from gridfuse_codegen.errors import GridfuseError

MAX_MODEL_BYTES = 1 << 30
_PROVIDERS = {"TensorrtExecutionProvider": "tensorrt", "CUDAExecutionProvider": "cuda", "CPUExecutionProvider": "cpu"}


def open_session(model: Path | bytes, threads: int = 1) -> Any:
    """On the first of TensorRT, CUDA and the CPU that the installed runtime has."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # newer runtimes start an uploader as they load
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    name = model if isinstance(model, Path) else "the model"
    if isinstance(model, Path) and model.stat().st_size > MAX_MODEL_BYTES:
        raise too_large(name, MAX_MODEL_BYTES, "a model")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [provider for provider in _PROVIDERS if provider in onnxruntime.get_available_providers()]
    try:
        return onnxruntime.InferenceSession(model, options, providers)
    except Exception as error:  # its errors share no other base
        raise GridfuseError(f"{name}: is not a model that ONNX Runtime can load: {error}") from None


def provider_of(session: Any) -> str:
    return _PROVIDERS[session.get_providers()[0]]
