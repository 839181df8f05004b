"""Colours for templates, bare expressions and Python."""

import keyword
import re

from PySide6.QtGui import QSyntaxHighlighter, QTextCharFormat, QTextDocument

from stepwire_studio import theme

_STRING = r"""(?P<string>"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?)"""
_NUMBER = r"(?P<number>\b\d[\d_.]*)"
_JINJA_WORDS = "and|or|not|in|is|if|elif|else|endif|for|endfor|set|endset|true|false|none|True|False|None"
_TOKENS = {
    "expression": re.compile(
        rf"{_STRING}|{_NUMBER}|(?P<word>\b(?:{_JINJA_WORDS})\b)|\|\s*(?P<filter>\w+)|(?P<name>[^\W\d]\w*)"
    ),
    "python": re.compile(rf"{_STRING}|{_NUMBER}|(?P<word>\b(?:{'|'.join(keyword.kwlist)})\b)|(?P<comment>#.*)"),
}
_COLORS = {"string": "green", "number": "orange", "word": "pink", "filter": "teal", "name": "link", "comment": "muted"}
_OPENING = re.compile(r"\{[{%]")
_CLOSINGS = ("}}", "%}")
_LONGEST_LINE = 20_000


class Highlighter(QSyntaxHighlighter):
    def __init__(self, document: QTextDocument, language: str) -> None:
        super().__init__(document)
        self._language, self._line = language, ""

    def highlightBlock(self, text: str) -> None:
        self._line = text = text[:_LONGEST_LINE]
        if self._language != "template":
            self._tokens(self._language, 0, len(text), shaded=False)
            return
        inside, start, at = self.previousBlockState(), 0, 0
        while True:
            if inside < 0:
                if not (opening := _OPENING.search(text, at)):
                    break
                inside, start, at = "{%".index(opening[0][1]), opening.start(), opening.end()
            closing = text.find(_CLOSINGS[inside], at)
            end = len(text) if closing < 0 else closing + 2
            self._paint(start, end, "muted", shaded=True)
            self._tokens("expression", at, end, shaded=True)
            if closing < 0:
                break
            inside, at = -1, end
        self.setCurrentBlockState(inside)

    def _tokens(self, language: str, start: int, end: int, *, shaded: bool) -> None:
        for token in _TOKENS[language].finditer(self._line, start, end):
            kind = token.lastgroup or ""
            self._paint(*token.span(kind), _COLORS[kind], shaded=shaded)

    def _paint(self, start: int, end: int, color: str, *, shaded: bool) -> None:
        style = QTextCharFormat()
        style.setForeground(theme.named(color))
        if shaded:
            style.setBackground(theme.tint(theme.tokens().accent, 0.2 if theme.tokens().dark else 0.09))
        self.setFormat(qt_length(self._line[:start]), qt_length(self._line[start:end]), style)


def qt_length(text: str) -> int:
    """Qt counts in UTF-16, where an emoji takes two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
