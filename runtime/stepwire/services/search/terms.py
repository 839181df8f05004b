"""Which words match.

A text is indexed under *terms*: 32-bit hashes of the *forms* of its words. A word's forms are its folded spellings and
their stems. Only the stemmers of the text's language are used, or several if that is unknown. A foreign stem is tagged
with its language, so the German stem of "corner" never meets the English word "corn". Outside English a word's
beginning is a form too, which finds compounds, and inflections in languages that have no stemmer here. Scripts without
spaces are indexed by each character and each pair of neighbours.

A query is a list of *clues*. A text holds a clue if it has any of the clue's terms.

Memory stores `packed` terms. After any change to what they are, raise `FORMAT`, and older ones are made again.
"""

from __future__ import annotations

import re
import struct
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from snowballstemmer import stemmer

from stepwire.services.search.languages import FILLERS, Language, is_latin, language_of
from stepwire.services.search.words import Token, closed_up, folded, tokens

FORMAT = 1
HEAD = 2
"""Packed terms begin with a byte for the format, and one for the language."""
_LANGUAGES = list(Language)

_LIKELY = (Language.GERMAN, Language.SPANISH, Language.FRENCH)
"""The languages that are allowed for when a text's is unknown."""
_SCRIPT_STEMMERS = {"ARABIC": "arabic", "CYRILLIC": "russian", "DEVANAGARI": "hindi", "GREEK": "greek"}
_BEGINNING = 5
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_ARABIC_ENDINGS = str.maketrans("\u0629\u0649", "\u0647\u064a")
"""Teh marbuta is often typed as heh, and alef maksura as yeh."""
_AMERICAN = [
    (re.compile(british), american)
    for british, american in {
        r"(?<=\w{3})our|(?<=^od)our": "or",
        r"(?<=\w{3}[iy])s(?=e[drs]?$|ers$|ing$|ation)": "z",
        r"(?<=\w{2}[tb])re(?=s?$)": "er",
        r"(?<=\w{2}log)ue(?=s?$)": "",
        r"(?<=^lic|^def|^off)ence": "ense",
        r"(?<=gram)me(?=s?$)": "",
        r"(?<=[a-z])ae(?=[dm]|sth)": "e",
    }.items()
]
_IRREGULAR_TEXT = """children:child men:man women:woman people:person feet:foot teeth:tooth mice:mouse geese:goose
    knives:knife wives:wife shelves:shelf halves:half leaves:leaf thieves:thief wolves:wolf loaves:loaf scarves:scarf
    buses:bus analyses:analysis crises:crisis diagnoses:diagnosis criteria:criterion indices:index matrices:matrix
    appendices:appendix quizzes:quiz grey:gray tyre:tire tyres:tire cheque:check cheques:check aluminium:aluminum
    jewellery:jewelry mould:mold judgement:judgment enrolment:enrollment fulfilment:fulfillment practise:practice"""
_IRREGULAR = dict(pair.split(":") for pair in _IRREGULAR_TEXT.split())
_UNSPACED_FILLERS = frozenset(("什么", "怎么", "哪里", "如何", "是什", "我的", "です", "ます", "すか"))


class Clue(NamedTuple):
    terms: frozenset[int]
    weight: float = 1.0
    suffices: bool = True
    """A text that holds no clue which suffices is no match."""


class Query(NamedTuple):
    clues: list[Clue]
    language: Language


def packed(text: str) -> bytes:
    """After the head, 64 bits for each term: the term in the upper half, and how often it occurs in the lowest byte."""
    found = tokens(text)
    language = language_of(found)
    counts: Counter[int] = Counter()
    for token in [*found, *(Token(word, False) for word in closed_up(text))]:
        if token.unspaced:
            counts.update(map(_term, [*token.text, *token.pairs()]))
        else:
            counts.update(_indexed_under(token.text, language))
    numbers = [term << 32 | min(count, 255) for term, count in counts.items()]
    return struct.pack(f"<BB{len(numbers)}Q", FORMAT, _LANGUAGES.index(language), *numbers)


def is_current(terms: bytes) -> bool:
    """The terms of release 0.2.0 have no head, and are four bytes each."""
    return len(terms) % 8 == HEAD and terms[0] == FORMAT


def language_code(terms: bytes) -> int:
    return terms[1]


def languages_of(codes: bytes) -> Counter[Language]:
    return +Counter({language: codes.count(code) for code, language in enumerate(_LANGUAGES)})


def query_of(text: str) -> Query:
    found = tokens(text)
    language = language_of(found)
    fillers = FILLERS[Language.ENGLISH] | FILLERS.get(language, frozenset())
    telling = [token for token in found if folded(token.text) not in fillers] or found
    clues = [clue for token in dict.fromkeys(telling) for clue in _clues(token, language)]
    clues += [Clue(_spellings_and_stems(word, ()), 0.5) for word in closed_up(text)]
    return Query(list(dict.fromkeys(clues)), language)


def candidate_clues(text: str) -> list[Clue]:
    """Every text that passes `words.holds_every_word` holds all of these."""
    clues = []
    for token in tokens(text):
        word = folded(token.text)
        if token.unspaced:
            clues += [Clue(frozenset([_term(part)])) for part in token.pairs() or [token.text]]
        else:
            clues.append(Clue(frozenset(map(_term, (word, word.removesuffix("s"), f"{word}s")))))
    return clues


def _clues(token: Token, language: Language) -> Iterator[Clue]:
    if token.unspaced:
        pairs = [pair for pair in token.pairs() if pair not in _UNSPACED_FILLERS] or token.pairs()
        yield from (Clue(frozenset([_term(pair)])) for pair in pairs or [token.text])
        # One character is a part of many unrelated words, so it only adds to a match.
        yield from (Clue(frozenset([_term(sign)]), 0.5, suffices=False) for sign in token.text if pairs)
        return
    foreign = () if language is Language.ENGLISH else tuple(FILLERS.keys() - {Language.ENGLISH})
    yield Clue(_spellings_and_stems(token.text, foreign))
    if beginning := _beginning(token.text):
        yield Clue(beginning, 0.4)


@lru_cache(maxsize=1 << 17)
def _indexed_under(word: str, language: Language) -> frozenset[int]:
    if language is Language.ENGLISH:
        return _spellings_and_stems(word, ())
    if language in FILLERS:
        return _spellings_and_stems(word, (language,)) | _beginning(word)
    # A stemmer of the wrong language cuts too deep: "career" is "car" to the Spanish one.
    terms = _spellings_and_stems(word, _LIKELY, shortest=4)
    return terms | _beginning(word) if language.is_foreign or not word.isascii() else terms


def _spellings_and_stems(word: str, foreign: tuple[Language, ...], shortest: int = 2) -> frozenset[int]:
    plain = folded(word)
    forms = {plain, folded(word.lower().translate(_UMLAUTS)), plain.translate(_ARABIC_ENDINGS)}
    if not is_latin(plain):
        if of_script := _SCRIPT_STEMMERS.get(unicodedata.name(plain[0], "").partition(" ")[0]):
            forms.add(_stem(plain, of_script))
    elif plain.isalpha():
        forms |= {_stem(spelling, Language.ENGLISH) for spelling in (plain, _american(plain))}
        stems = {(language, folded(_stem(spelling, language))) for language in foreign for spelling in (plain, word)}
        forms |= {f"{language}:{stem}" for language, stem in stems if len(stem) >= shortest}
    return frozenset(map(_term, forms))


def _beginning(word: str) -> frozenset[int]:
    plain = folded(word)
    return frozenset([_term(f"{plain[:_BEGINNING]}*")] if len(plain) >= _BEGINNING and plain.isalpha() else [])


def _american(word: str) -> str:
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    for british, american in _AMERICAN:
        word = british.sub(american, word)
    return word


def _stem(word: str, language: str) -> str:
    # A stemmer is cheap to make, and must not be shared between threads.
    return str(stemmer(str(language)).stemWord(word.lower()))


def _term(form: str) -> int:
    return zlib.crc32(form.encode())
