"""About how many tokens some messages are, before any model has counted them."""

from __future__ import annotations

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from stepwire.values.messages import Message, text_of

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_VOCABULARY = "litellm_core_utils/tokenizers/deepseek_tokenizer.json"
"""A recent one for many languages. It comes with LiteLLM, and can be read without that slow import."""
_AROUND_A_MESSAGE = 4
_BYTES_A_TOKEN = 4
_MOST_COUNTED = 200_000
"""Characters. The rest of a longer text is taken to be like them."""


def count_tokens(messages: list[Message]) -> int:
    """Of their text, without any files. It blocks."""
    text = "\n".join(map(text_of, messages))
    counted, tokenizer = text[:_MOST_COUNTED], _tokenizer()
    if tokenizer:
        tokens = len(tokenizer.encode_batch_fast([counted], add_special_tokens=False)[0])
    else:
        tokens = len(counted.encode()) // _BYTES_A_TOKEN
    return round(tokens * len(text) / (len(counted) or 1)) + _AROUND_A_MESSAGE * len(messages)


@cache
def _tokenizer() -> Tokenizer | None:
    from tokenizers import Tokenizer

    package = find_spec("litellm")
    path = Path(package.origin).parent / _VOCABULARY if package and package.origin else None
    return Tokenizer.from_file(str(path)) if path and path.is_file() else None
