"""Turning a SmolLM-family checkpoint (safetensors, Llama architecture) into the 8-bit GGUF that llama.cpp loads.

SmolVLM is such a model with an encoder of pictures in front, which llama.cpp takes as a second file, the *projector*.
"""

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

PROJECTOR = "mmproj.gguf"
_SEEING = ("model.vision_model.", "model.connector.")
_Q8 = gguf.GGMLQuantizationType.Q8_0
_STORED_AS = {"F32": gguf.GGMLQuantizationType.F32, "F16": gguf.GGMLQuantizationType.F16}
_STORED_AS["BF16"] = gguf.GGMLQuantizationType.BF16


def check_convertible(folder: Path, name: str) -> None:
    """Needs no weights. A model converted by another family's rules would load, and talk nonsense."""
    config, tokenizer = _language_config(folder), _read(folder / "tokenizer.json")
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
    tensors: dict[str, LocalTensor] = {}
    for file in sorted(folder.glob("*.safetensors")):
        tensors |= SafetensorsLocal(file).tensors
    if not tensors:
        raise Failure("model", f"{name} has no .safetensors or .gguf file.")
    if seeing := {source: tensors.pop(source) for source in list(tensors) if source.startswith(_SEEING)}:
        report(f"Converting {Path(name).name}, once", 0, 0)
        _write_projector(folder, target.with_name(PROJECTOR), seeing)
    config, writer = _language_config(folder), gguf.GGUFWriter(target, "llama")
    heads = _describe(writer, config)
    _add_vocabulary(writer, folder, config["vocab_size"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for done, (source, tensor) in enumerate(tensors.items()):
        report(f"Converting {Path(name).name}, once", done, len(tensors))
        weights = _weights(tensor)
        if count := heads.get(source.split(".")[-2]):
            weights = _interleaved(weights, count)
        known_as = names.get_name(source.replace("text_model.", ""), try_suffixes=(".weight",))
        _add_tensor(writer, known_as or source, weights)
    _finish(writer, target)


def _write_projector(folder: Path, target: Path, tensors: dict[str, LocalTensor]) -> None:
    config, pixels = _read(folder / "config.json"), _read(folder / "preprocessor_config.json")
    vision, writer = config["vision_config"], gguf.GGUFWriter(target, "clip")
    layers = vision.get("num_hidden_layers", 12)
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])
    writer.add_vision_projector_scale_factor(config["scale_factor"])
    writer.add_vision_image_size(vision["image_size"])
    # Each tile takes seconds on a laptop, so a picture is cut into two by two at most.
    writer.add_vision_preproc_image_size(2 * vision["image_size"])
    writer.add_vision_patch_size(vision["patch_size"])
    writer.add_vision_embedding_length(vision["hidden_size"])
    writer.add_vision_feed_forward_length(vision.get("intermediate_size", 3072))
    writer.add_vision_block_count(layers)
    writer.add_vision_head_count(vision["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(vision.get("layer_norm_eps", 1e-6))
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean(pixels["image_mean"])
    writer.add_vision_image_std(pixels["image_std"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, layers)
    for source, tensor in tensors.items():
        known_as = names.get_name(source, try_suffixes=(".weight", ".bias")) or source
        _add_tensor(writer, known_as, _weights(tensor), exact=".embeddings." in source)
    _finish(writer, target)


def _weights(tensor: LocalTensor) -> NDArray[np.float32]:
    stored = np.asarray(tensor.mmap_bytes()).reshape(*tensor.shape[:-1], -1)
    return gguf.dequantize(stored, _STORED_AS[tensor.dtype])


def _add_tensor(writer: gguf.GGUFWriter, name: str, weights: NDArray[np.float32], *, exact: bool = False) -> None:
    if weights.ndim == 2 and not exact and weights.shape[1] % gguf.GGML_QUANT_SIZES[_Q8][0] == 0:
        writer.add_tensor(name, gguf.quantize(weights, _Q8), raw_dtype=_Q8)
    else:
        writer.add_tensor(name, weights)


def _finish(writer: gguf.GGUFWriter, target: Path) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    with target.open("r+b") as written:
        os.fsync(written.fileno())


def _language_config(folder: Path) -> Json:
    config = _read(folder / "config.json")
    return config["text_config"] if config.get("model_type") == "idefics3" else config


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
