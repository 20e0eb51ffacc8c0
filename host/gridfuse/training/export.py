"""Writes a network as one small ONNX file that old runtimes load, and checks it against the original."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from gridfuse_codegen.errors import GridfuseError

from ..onnx_runtime import open_session

OPSET, IR_VERSION = 13, 7  # what ONNX Runtime 1.11, the last for JetPack 4, accepts
LEAST_PACKED = 16_384
TOLERANCE = 1e-2


def export(
    network: nn.Module,
    inputs: Mapping[str, Tensor],
    batches: Mapping[str, str | Mapping[int, str]],
    path: Path,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """`inputs` are examples. `batches` names the first axis, or each free one, of each input and output in order."""
    outputs, stream = [name for name in batches if name not in inputs], io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but its successor starts at opset 18
        torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            stream,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {0: free} if isinstance(free, str) else free for name, free in batches.items()},
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(stream.getvalue())
    model.ir_version = IR_VERSION
    helper.set_model_props(model, dict(metadata or {}))
    _check(model, network, inputs)
    _pack_weights(model.graph)
    onnx.checker.check_model(model)
    path.write_bytes(model.SerializeToString())


def _check(model: onnx.ModelProto, network: nn.Module, inputs: Mapping[str, Tensor]) -> None:
    session = open_session(model.SerializeToString())
    exported = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
    with torch.no_grad():
        for theirs, ours in zip(exported, network(*inputs.values()), strict=True):
            if not np.allclose(theirs, ours.numpy(), TOLERANCE, TOLERANCE):
                raise GridfuseError("the exported model does not give the trained model's outputs")


def _pack_weights(graph: onnx.GraphProto) -> None:
    """Stores large weights as int8, with a scale per output channel.

    Runtimes fold Cast and Mul into floats as they load, whereas DequantizeLinear would run on every call.
    """
    transposed = {node.input[1] for node in graph.node if node.op_type == "MatMul"}
    for tensor in list(graph.initializer):
        name, weights = tensor.name, numpy_helper.to_array(tensor)
        if weights.size < LEAST_PACKED or weights.dtype != np.float32:
            continue
        within_channel = (0,) if name in transposed else tuple(range(1, weights.ndim))
        scales = np.maximum(np.abs(weights).max(within_channel, keepdims=True), np.float32(1e-12)) / np.float32(127)
        tensor.CopyFrom(numpy_helper.from_array(np.rint(weights / scales).astype(np.int8), f"{name}.steps"))
        graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scales"))
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.floats", f"{name}.scales"], [name]))
        graph.node.insert(0, helper.make_node("Cast", [f"{name}.steps"], [f"{name}.floats"], to=onnx.TensorProto.FLOAT))
