r"""Joining the tokens that arrive together into one event, before anything parses them.

Most of a stream is a *run* of events that differ only in a few characters of text:

    data: {"id":"7","choices":[{"delta":{"content":"Good"}}]}\n\n
    data: {"id":"7","choices":[{"delta":{"content":" day"}}]}\n\n

Taking out each *seam*, from the end of one text to the start of the next, leaves one event with the whole text. That is
one call of `bytes.replace`, where parsing a token costs microseconds, and translating it a quarter of a millisecond.
A seam holds a line break, which no JSON string does, so it is never part of a text. If what is left is anything but one
text, the run was not uniform, and it is left as it came.
"""

import re

_TEXT_FIELD = rb'"delta": ?\{(?:"content"|"type": ?"text_delta", ?"text"): ?"'
"""In chat completions, and in Anthropic's protocol."""
_TEXT = re.compile(rb'(?:[^"\\\n]++|\\.)*+')
_TOKEN_EVENT = re.compile(
    rb'\n\n(?P<head>(?:event: \w+\n)?data: [^\n]{0,1000}?%b)%b(?P<tail>"\}[^\n]*+\n\n)' % (_TEXT_FIELD, _TEXT.pattern)
)
_SINGLY = 1024
"""The bytes at the start of a reply that are left alone, so that its first words show one by one."""


class TokenRuns:
    """For one reply."""

    def __init__(self) -> None:
        self._seen = 0

    def joined(self, piece: bytes) -> bytes:
        """The same stream with fewer events. The piece may begin and end anywhere."""
        start, self._seen = max(_SINGLY - self._seen, 0), self._seen + len(piece)
        if not (first := _TOKEN_EVENT.search(piece, start)):
            return piece
        seam, begin = first["tail"] + first["head"], first.end("head")
        if (last := piece.rfind(seam, begin)) < 0:
            return piece
        end = last + len(seam)
        # The last event must be whole and alike too, or the run's text would take on its other fields.
        if not ((text := _TEXT.match(piece, end)) and piece.startswith(first["tail"], text.end())):
            end = last
        texts = piece[begin:end].replace(seam, b"")
        return piece[:begin] + texts + piece[end:] if _TEXT.fullmatch(texts) else piece
