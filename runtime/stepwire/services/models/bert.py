"""Turning a BERT checkpoint (safetensors) into an 8-bit ONNX model, made of ONNX Runtime's fused operators.

The model takes the `input_ids` of one text, so it needs no padding and no mask, and gives a state for each token.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from gguf.utility import SafetensorsLocal
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

_FUSED = "com.microsoft"
_LARGEST_WEIGHT = 63
"""Seven bits: with eight, sums overflow on processors that have AVX2 but not VNNI."""


def convert(folder: Path, target: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    graph = _Graph(folder / "model.safetensors", config["layer_norm_eps"])
    states = graph.embeddings()
    for number in range(config["num_hidden_layers"]):
        states = graph.layer(states, f"encoder.layer.{number}", config["num_attention_heads"])
    with target.open("wb") as file:
        file.write(graph.serialized(states))
        file.flush()
        os.fsync(file.fileno())


class _Graph:
    """Each method adds operators, and gives the name of their result."""

    def __init__(self, checkpoint: Path, epsilon: float) -> None:
        self._tensors, self._epsilon = SafetensorsLocal(checkpoint).tensors, epsilon
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def embeddings(self) -> str:
        table, scales = _quantized(self._weights("embeddings.word_embeddings.weight"), 127)
        words = self._add("Cast", self._add("Gather", table, "input_ids"), to=TensorProto.FLOAT)
        words = self._add("Mul", words, self._add("Gather", scales[:, None], "input_ids"))
        places = self._weights("embeddings.position_embeddings.weight")
        places = places + self._weights("embeddings.token_type_embeddings.weight")[0]
        length = self._add("Shape", "input_ids", start=1)
        used = self._add("Slice", places[None], np.array([0]), length, np.array([1]))
        return self._normalized(words, used, "embeddings")

    def layer(self, states: str, name: str, heads: int) -> str:
        parts = [self._dense(states, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = self._add("MultiHeadAttention", *parts, domain=_FUSED, num_heads=heads)
        attended = self._dense(attended, f"{name}.attention.output.dense")
        states = self._normalized(attended, states, f"{name}.attention.output")
        widened = self._add("Gelu", self._dense(states, f"{name}.intermediate.dense"), domain=_FUSED)
        return self._normalized(self._dense(widened, f"{name}.output.dense"), states, f"{name}.output")

    def serialized(self, result: str) -> bytes:
        given = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])
        states = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "bert", [given], [states], self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return bytes(helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString())

    def _dense(self, states: str, name: str) -> str:
        weights, scales = _quantized(self._weights(f"{name}.weight"), _LARGEST_WEIGHT)
        bias = self._weights(f"{name}.bias")
        return self._add("DynamicQuantizeMatMul", states, weights.T, scales, "", bias, domain=_FUSED)

    def _normalized(self, states: str, residual: str, name: str) -> str:
        scale, bias = self._weights(f"{name}.LayerNorm.weight"), self._weights(f"{name}.LayerNorm.bias")
        summed = self._add("Add", states, residual)
        return self._add("LayerNormalization", summed, scale, bias, epsilon=self._epsilon)

    def _weights(self, name: str) -> NDArray[np.float32]:
        tensor = self._tensors[name]
        return np.asarray(tensor.mmap_bytes()).view(np.float32).reshape(tensor.shape)

    def _add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        result = f"result{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, values: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values, name))
        return name


def _quantized(rows: NDArray[np.float32], largest: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Whole numbers, and the scale of each row."""
    scales = np.maximum(np.maximum(rows.max(axis=1), -rows.min(axis=1)), 1e-12) / largest
    scaled = rows / scales[:, None]
    return scaled.round(out=scaled).astype(np.int8), scales
