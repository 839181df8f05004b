"""Tells a text's language by its *fillers*: the articles, pronouns and other words that say nothing of its subject.

A few words often have no filler. Their language is then `UNKNOWN`, and whoever asks must allow for any.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum

from stepwire.services.search.words import Token, folded


class Language(StrEnum):
    """Those with fillers have the names of their Snowball stemmers."""

    UNKNOWN = "unknown"
    OTHER = "other"
    """It is not English, as its script or its accents show."""
    ENGLISH = "english"
    GERMAN = "german"
    SPANISH = "spanish"
    FRENCH = "french"
    ITALIAN = "italian"
    PORTUGUESE = "portuguese"
    DUTCH = "dutch"

    @property
    def is_foreign(self) -> bool:
        """Whether it is beyond an English model."""
        return self not in (Language.ENGLISH, Language.UNKNOWN)


_FILLER_TEXTS = {
    Language.ENGLISH: """a about an and are as at be been by can could did do does for from had has have he her his how
        i if in is it its me my of on or our s she should so that the their there they this to was we were what when
        where which who whom why will with would you your""",
    Language.GERMAN: """aber als am an auch auf aus bei bin bitte das dass dem den der des die du ein eine einem einen
        einer eines es fur gibt habe haben hat hatte ich ihr ihre im in ist kann konnen man mein meine meinem meinen
        meiner mich mir mit mochte nach nicht noch oder sich sie sind uber um und vom von wann war warum was welche
        welchem welchen welcher welches wer werden wie wir wird wo wurde wurden zu zum zur""",
    Language.SPANISH: """a al como con cual cuales cuando cuanto cuantos de del donde el en era es esta estan este fue
        ha hay he la las le lo los me mi mis no o para pero por puedo que quien quiero se son su sus tengo un una y
        yo""",
    Language.FRENCH: """a ai au aux avec c ce ces cette comment d dans de des du elle en est et etait etre il j je l la
        le les ma me mes mon n ne nous on ont ou par pas peux pour pourquoi qu quand que quel quelle qui sa se son sont
        suis sur un une veux votre vous y""",
    Language.ITALIAN: """a al alla che chi come con cosa da dei del della di dove e gli ha ho i il in la le lo mi mia
        mio nel nella non per perche posso qual quale quando si sono su un una vorrei""",
    Language.PORTUGUESE: """a ao as com como da das de do dos e em esta eu foi meu minha na nao no o onde os para por
        posso qual quando que quem quero se um uma voce""",
    Language.DUTCH: """aan bij dat de die dit een en heb heeft het hoe ik in is je kan met mijn naar niet op te van voor
        waar wanneer wat wie wil worden wordt zijn""",
}
FILLERS = {language: frozenset(text.split()) for language, text in _FILLER_TEXTS.items()}
"""Folded."""

_ALSO_ENGLISH = """ai al am bin c come comment con d den des die dos e em era et ha hat hay ho im j l ma man met n na no
    non o op os par per son sur um van war y yo"""
"""Foreign fillers that an English text may well hold."""
_ALSO_FOREIGN = "a an as do he i in is me on s so to was will"

_SIGNS = {
    language: fillers - set(_ALSO_FOREIGN.split())
    if language is Language.ENGLISH
    else fillers - FILLERS[Language.ENGLISH] - set(_ALSO_ENGLISH.split())
    for language, fillers in FILLERS.items()
}
"""The fillers that speak for each language."""


def language_of(tokens: Sequence[Token]) -> Language:
    words = Counter(token.text for token in tokens)
    if not _mostly_latin(words):
        return Language.OTHER
    # A capital marks a name, such as Los Angeles, unless it begins the text.
    names = {word for word in words if word.istitle() and word != tokens[0].text}
    plain = Counter(folded(token.text) for token in tokens if token.text not in names)
    signs = {language: sum(map(plain.__getitem__, own & plain.keys())) for language, own in _SIGNS.items()}
    english = signs.pop(Language.ENGLISH)
    likeliest = max(signs, key=signs.__getitem__)
    accented = sum(count for word, count in words.items() if not word.isascii() and word not in names)
    if signs[likeliest] >= max(2, english + 1, accented / 4):
        return likeliest
    if signs[likeliest] + accented >= max(2, 2 * english + 1):
        return Language.OTHER
    return Language.ENGLISH if english else Language.UNKNOWN


def _mostly_latin(words: Counter[str]) -> bool:
    """Whether at least three in four of the letters are."""
    other = sum(len(word) * count for word, count in words.items() if not word.isascii() and not is_latin(word))
    return not other or 4 * other <= sum(len(word) * count for word, count in words.items() if not word.isdecimal())


def is_latin(word: str) -> bool:
    return folded(word)[:1] < "\u0250"
