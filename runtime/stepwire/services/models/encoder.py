"""A sentence-embedding model in ONNX form, with mean pooling."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stepwire.errors import Failure
from stepwire.services.models.background import Report
from stepwire.services.models.fetch import cached, check_repository, download

Vectors: TypeAlias = NDArray[np.float32]

_FILES = ("tokenizer.json", "onnx/model.onnx")
_MOST_TOKENS = 256
_MOST_CHARACTERS = 32 * _MOST_TOKENS
_TOKENS_AT_ONCE = 2048


def fetched(repository: str, report: Report) -> Path:
    check_repository(repository)
    return cached(repository, lambda folder, _: download(repository, _FILES, folder, report), report)


class Encoder:
    def __init__(self, folder: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        if not all((folder / file).is_file() for file in _FILES):
            raise Failure("model", f"An embedding model needs {' and '.join(_FILES)}, and {folder} lacks one.")
        self._tokenizer = Tokenizer.from_file(str(folder / _FILES[0]))
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        self._tokenizer.no_padding()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(folder / _FILES[1], options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]

    def encode(self, texts: list[str]) -> Vectors:
        """Texts of like length go through together, since each is padded to the longest of its group."""
        tokens = [self._tokenizer.encode(text[:_MOST_CHARACTERS]).ids for text in texts]
        order = sorted(range(len(texts)), key=lambda number: -len(tokens[number]))
        groups, start = [], 0
        while start < len(order):
            count = _TOKENS_AT_ONCE // max(len(tokens[order[start]]), 1)
            groups.append(self._pooled([tokens[number] for number in order[start : start + count]]))
            start += count
        return np.concatenate(groups)[np.argsort(order)]

    def _pooled(self, rows: list[list[int]]) -> Vectors:
        mask = np.arange(len(rows[0])) < np.array([len(row) for row in rows])[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(rows)
        feed = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        summed: Vectors = (states * mask[..., None]).sum(axis=1)  # Scaled to unit length later, as a mean would be.
        return summed
