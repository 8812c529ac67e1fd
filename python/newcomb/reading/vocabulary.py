"""What the words in a heading mean, from the lists in `vocabulary.toml`."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

from newcomb import _core

_LETTERS = str.maketrans({"ı": "i", "đ": "d", "ł": "l", "ø": "o"})
_CAMEL = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
_TOKEN = re.compile(r"[^\W\d_]{0,2}\$(?:us?\b|s\b)?|[^\W\d_]+|\d+|[%€£¥₹₽₺₫₴]")
_LONGEST_HEADING, _LONGEST_PHRASE = 120, 5


def plain(text: str) -> str:
    """Drop the case and the accents."""
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_LETTERS))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def fold(name: str) -> str:
    """Reduce a name to its letters and digits, without case or accents."""
    return "".join(filter(str.isalnum, plain(name)))


@dataclass(frozen=True)
class Heading:
    """What a column's name says."""

    meanings: frozenset[str] = frozenset()
    strange: int = 0
    """How many of its words are unknown."""
    words: int = 0
    currency: str | None = None
    kilograms: float | None = None
    """The size of the unit of mass that it names."""
    scale: float = 1

    def has(self, meanings: str) -> bool:
        """Say whether it has any of these meanings, which spaces separate."""
        return not self.meanings.isdisjoint(meanings.split())


class Vocabulary:
    """The lists, arranged for looking words up."""

    def __init__(self) -> None:
        text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
        self.lists: dict[str, dict[str, str]] = tomllib.loads(text)
        self.meanings: dict[str, frozenset[str]] = {}
        for meaning, words in self.lists["meanings"].items():
            for word in self._words(words):
                self.meanings[word] = self.meanings.get(word, frozenset()) | {meaning}
        self.stems = {word[:-1]: own for word, own in self.meanings.items() if word[-1] == "*"}
        self.scales = {word: float(size) for word, size in self._inverted("scales").items()}
        self.masses = {word: float(size) for word, size in self._inverted("masses").items()}
        self.units = self._inverted("units")
        self.months = {word: int(number) for word, number in self._inverted("months").items()}
        self.currencies = {code.lower(): code for code, _ in _core.currencies()}
        self.currencies |= self._inverted("currencies")

    @staticmethod
    def _words(words: str) -> list[str]:
        return (words if words.isascii() else plain(words)).replace("_", "").split()

    def _inverted(self, name: str) -> dict[str, str]:
        return {word: key for key, words in self.lists[name].items() for word in self._words(words)}

    def pattern(self, name: str) -> str:
        """Give one of the regular expressions for cells."""
        return f"(?:{'|'.join(self.lists['cells'][name].splitlines())})"

    @cached_property
    def money(self) -> _core.NumberReader:
        """Reads amounts that may have a currency beside them."""
        return _core.NumberReader([*self.currencies, *self._as_written("currencies")])

    @cached_property
    def measures(self) -> _core.NumberReader:
        """Reads quantities that may have a unit beside them."""
        return _core.NumberReader([*self._as_written("masses"), *self._as_written("units")])

    def _as_written(self, name: str) -> list[str]:
        return " ".join(self.lists[name].values()).split()

    def currency(self, cell: str) -> str:
        """Give the code of a currency, from a sign, a name, its code or its number."""
        numbered = (code for code, number in _core.currencies() if cell == f"{number:03}")
        return self.currencies.get(plain(cell).rstrip(".")) or next(numbered, cell.upper())

    def unit(self, cell: str) -> tuple[str, float]:
        """Give the usual name of a unit, and how many of those one of it makes."""
        word = fold(cell)
        if word in self.masses:
            return "KG", self.masses[word]
        return self.units.get(word, cell.upper()), 1

    def _is_known(self, word: str) -> bool:
        return any(
            word in own for own in (self.meanings, self.masses, self.currencies, self.scales)
        )

    def _stem(self, word: str) -> str | None:
        return next((stem + "*" for stem in self.stems if word.startswith(stem)), None)

    def _unglued(self, word: str) -> list[str] | None:
        """Cut a word such as `sumoffob` into the fewest known ones."""
        best: dict[int, list[str]] = {0: []}
        for end in range(2, len(word) + 1):
            for start in [at for at in best if at < end - 1 and self._is_known(word[at:end])]:
                if end not in best or len(best[start]) + 1 < len(best[end]):
                    best[end] = [*best[start], word[start:end]]
        # German joins its words with an s, and English makes plurals with one.
        parts = best.get(len(word)) or (best.get(len(word) - 1) if word.endswith("s") else None)
        # Short words alone add up to almost any name.
        is_likely = parts and (max(map(len, parts)) > 3 or (len(parts) == 2 and len(word) > 4))
        return parts if is_likely else None

    def _compound(self, word: str) -> list[str] | None:
        joints = (at for at in range(4, len(word) - 3) if word[at] in "sn")
        halves = ([word[:at], word[at + 1 :]] for at in joints)
        return next((pair for pair in halves if all(map(self._is_known, pair))), None)

    def words_of(self, name: str) -> list[str]:
        """Split a heading into known words and phrases, and whatever else it holds."""
        name = re.sub(r"\b1[ ,.']000\b", "1000", _CAMEL.sub(" ", name))
        name = re.sub(r"\b[kKT](?=[A-Z]{3}\b|[€$])", self._thousands_before_currency, name)
        tokens, words = _TOKEN.findall(plain(name)), []
        while tokens:
            joined = ("".join(tokens[:size]) for size in range(_LONGEST_PHRASE, 0, -1))
            if phrase := next(filter(self._is_known, joined), None):
                words.append(phrase)
                while phrase:
                    phrase = phrase.removeprefix(tokens.pop(0))
            else:
                word = tokens.pop(0)
                stem = self._stem(word)
                words += [stem] if stem else self._unglued(word) or self._compound(word) or [word]
        return words

    def _thousands_before_currency(self, prefix: re.Match[str]) -> str:
        rest = prefix.string[prefix.end() :]
        is_money = rest[0] in "€$" or rest[:3].lower() in self.currencies
        return "1000 " if is_money else prefix[0]


@cache
def vocabulary() -> Vocabulary:
    """Load the lists."""
    return Vocabulary()


@lru_cache(maxsize=20_000)
def heading(name: str) -> Heading:
    """Understand a column's name."""
    known = vocabulary()
    words = known.words_of(name) if len(name) <= _LONGEST_HEADING else []
    meanings = frozenset(own for word in words for own in known.meanings.get(word, ()))
    # "peso" is a weight and "all" no currency, so a word's meaning comes first.
    rest = [word for word in words if word not in known.meanings]
    currencies = [word for word in rest if word in known.currencies]
    # KGS is the Kyrgyz som only beside a word for money, and no other currency.
    is_money = not meanings.isdisjoint(("value", "amount", "cif", "fob", "duty"))
    if len(currencies) > 1 or not is_money or "per" in meanings:
        currencies = [word for word in currencies if word not in known.masses]
    masses = [
        known.masses[word] for word in rest if word in known.masses and word not in currencies
    ]
    scales = [known.scales[word] for word in rest if word in known.scales]
    lists = (known.currencies, known.masses, known.scales)
    # "U$ CIF" and "Value ($, CAD)": a code says more than a sign.
    codes = sorted((known.currencies[word] for word in currencies), key=lambda code: len(code) != 3)
    return Heading(
        meanings - {"filler"},
        sum(not any(word in own for own in lists) for word in rest),
        len(words),
        codes[0] if codes else None,
        masses[-1] if masses else None,
        scales[0] if scales else 1,
    )
