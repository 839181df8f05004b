"""A sentence-embedding model in ONNX form, with mean pooling."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stepwire.errors import Failure
from stepwire.services.models.background import Report
from stepwire.services.models.fetch import cached, check_repository, download

Vectors: TypeAlias = NDArray[np.float32]

_TOKENIZER, _MODEL = "tokenizer.json", "onnx/model.onnx"
_TOKENS_AT_ONCE = 256
_THREADS = min(os.cpu_count() or 1, 8)


def fetched(repository: str, report: Report) -> Path:
    check_repository(repository)
    return cached(repository, lambda folder, _: download(repository, (_TOKENIZER, _MODEL), folder, report), report)


def fetched_quantized(repository: str, report: Report) -> Path:
    """The repository's own 8-bit build."""

    def make(folder: Path, _: Path) -> None:
        download(repository, (_TOKENIZER, "onnx/model_quantized.onnx"), folder, report)
        (folder / "onnx/model_quantized.onnx").rename(folder / _MODEL)

    return cached(f"{repository}-8-bit", make, report)


def converted(repository: str, report: Report) -> Path:
    """An 8-bit build, made here from the repository's BERT checkpoint."""

    def make(folder: Path, scratch: Path) -> None:
        from stepwire.services.models.bert import convert

        download(repository, (_TOKENIZER, "config.json", "model.safetensors"), scratch, report)
        report(f"Converting {Path(repository).name}, once", 0, 0)
        (folder / _MODEL).parent.mkdir()
        convert(scratch, folder / _MODEL)
        (scratch / _TOKENIZER).rename(folder / _TOKENIZER)

    return cached(f"{repository}-8-bit", make, report)


class Encoder:
    """Runs each text by itself. Nothing is spent on padding, and no vector depends on the texts beside it."""

    def __init__(self, folder: Path, *, centred: bool = False) -> None:
        """`centred` is for a model that finds all short texts alike. What they share is then taken out."""
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        if not all((folder / file).is_file() for file in (_TOKENIZER, _MODEL)):
            raise Failure("model", f"An embedding model needs {_TOKENIZER} and {_MODEL}, and {folder} lacks one.")
        self._tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
        self._tokenizer.enable_truncation(_TOKENS_AT_ONCE)
        self._tokenizer.no_padding()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1  # Cores do more on a text each than on one together.
        self._session = onnxruntime.InferenceSession(folder / _MODEL, options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        empty = self._pooled("") if centred else None
        self._shared = None if empty is None else empty / np.linalg.norm(empty)

    def encode(self, texts: list[str]) -> Vectors:
        """Not yet scaled to unit length."""
        if len(texts) == 1:
            vectors = self._pooled(texts[0])[None]
        else:
            with ThreadPoolExecutor(_THREADS) as threads:
                vectors = np.stack(list(threads.map(self._pooled, texts)))
        return vectors if self._shared is None else vectors - np.outer(np.vecdot(vectors, self._shared), self._shared)

    def tokens_a_word(self, words: list[str]) -> float:
        """A model splits the words that it does not know into many tokens."""
        return sum(len(self._tokenizer.encode(word, add_special_tokens=False)) for word in words) / max(len(words), 1)

    def _pooled(self, text: str) -> Vectors:
        """The sum of all tokens' states. A text that is too long for the model goes through in windows."""
        first = self._tokenizer.encode(text)
        summed: Vectors = np.sum([self._states(window.ids).sum(axis=0) for window in (first, *first.overflowing)], 0)
        return summed

    def _states(self, tokens: list[int]) -> Vectors:
        ids = np.array([tokens], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states: Vectors = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        return states
