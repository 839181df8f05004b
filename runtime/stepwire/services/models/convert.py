"""Turning a SmolLM-family checkpoint (safetensors, Llama architecture) into the 8-bit GGUF that llama.cpp loads."""

from __future__ import annotations

import json
import os
from pathlib import Path

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from stepwire.errors import Failure
from stepwire.services.models.background import Report
from stepwire.values import Json

_Q8 = gguf.GGMLQuantizationType.Q8_0
_STORED_AS = {"F32": gguf.GGMLQuantizationType.F32, "F16": gguf.GGMLQuantizationType.F16}
_STORED_AS["BF16"] = gguf.GGMLQuantizationType.BF16


def check_convertible(folder: Path, name: str) -> None:
    """Needs no weights. A model converted by another family's rules would load, and talk nonsense."""
    config, tokenizer = _read(folder / "config.json"), _read(folder / "tokenizer.json")
    splitters = [part["type"] for part in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ())]
    plain = not any(config.get(feature) for feature in ("rope_scaling", "attention_bias", "mlp_bias"))
    if config.get("model_type") != "llama" or splitters != ["Digits", "ByteLevel"] or not plain:
        raise Failure(
            "model",
            f"Stepwire converts only SmolLM-family checkpoints, and {name} is not one. "
            "Choose a GGUF build of it: a repository whose name ends in -GGUF, or a .gguf file.",
        )


def convert(folder: Path, target: Path, name: str, report: Report) -> None:
    check_convertible(folder, name)
    config = _read(folder / "config.json")
    tensors: dict[str, LocalTensor] = {}
    for file in sorted(folder.glob("*.safetensors")):
        tensors |= SafetensorsLocal(file).tensors
    if not tensors:
        raise Failure("model", f"{name} has no .safetensors or .gguf file.")
    writer = gguf.GGUFWriter(target, "llama")
    heads = _describe(writer, config)
    _add_vocabulary(writer, folder, config["vocab_size"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for done, (source, tensor) in enumerate(tensors.items()):
        report(f"Converting {Path(name).name}, once", done, len(tensors))
        stored = np.asarray(tensor.mmap_bytes()).reshape(*tensor.shape[:-1], -1)
        weights = gguf.dequantize(stored, _STORED_AS[tensor.dtype])
        if count := heads.get(source.split(".")[-2]):
            weights = _interleaved(weights, count)
        known_as = names.get_name(source, try_suffixes=(".weight",)) or source
        if weights.ndim == 2:
            writer.add_tensor(known_as, gguf.quantize(weights, _Q8), raw_dtype=_Q8)
        else:
            writer.add_tensor(known_as, weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    with target.open("r+b") as written:
        os.fsync(written.fileno())


def _read(path: Path) -> Json:
    if not path.is_file():
        raise Failure("model", f"{path.parent} holds no .gguf file, and no {path.name} for converting a checkpoint.")
    return json.loads(path.read_bytes())


def _describe(writer: gguf.GGUFWriter, config: Json) -> dict[str, int]:
    """Gives the number of heads in each projection whose rows must be reordered."""
    heads = config["num_attention_heads"]
    key_heads = config.get("num_key_value_heads", heads)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(key_heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base((config.get("rope_parameters") or config).get("rope_theta", 10_000))
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_vocab_size(config["vocab_size"])
    return {"q_proj": heads, "k_proj": key_heads}


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"], gguf.TokenType["CONTROL" if added["special"] else "USER_DEFINED"]
    ordered = [tokens.get(number) or (f"[PAD{number}]", gguf.TokenType.UNUSED) for number in range(size)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([text for text, _ in ordered])
    writer.add_token_types([kind for _, kind in ordered])
    special = gguf.SpecialVocab(folder, load_merges=True)
    special.add_special_token["bos"] = False
    special.add_to_gguf(writer, quiet=True)


def _interleaved(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers rotates a head's first half against its second; llama.cpp rotates neighbouring rows."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
