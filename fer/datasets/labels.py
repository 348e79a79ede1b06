"""Class and subject names, and which spellings mean the same."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from functools import lru_cache

from fer.core.errors import unknown
from fer.core.samples import Problem
from fer.datasets.sheets import Row, visible

_SYNONYMS = {
    "neutral": ("neutrality",),
    "happiness": ("happy", "smiling", "smile", "joy", "joyful"),
    "surprise": ("surprised",),
    "sadness": ("sad",),
    "anger": ("angry",),
    "disgust": ("disgusted",),
    "fear": ("fearful", "afraid", "scared"),
    "contempt": ("contemptuous",),
}
EMOTIONS = tuple(_SYNONYMS)
_CANONICAL = {word: name for name, words in _SYNONYMS.items() for word in words}
_CANONICAL["other"] = "others"
_WHOLE_NUMBER = re.compile(r"(-?)0*(\d+)([.,]0+)?")
_WORD_OR_NUMBER = re.compile(r"0*(\d+)|([^\W\d_]+)")


@lru_cache(maxsize=4096)
def label_key(name: str) -> str:
    """Return what is left of a name without case, stray spaces and marks, or padding zeros."""
    letters = (c for c in unicodedata.normalize("NFKC", name) if unicodedata.category(c) != "Cf")
    key = " ".join("".join(letters).casefold().split())
    key = key.rstrip(" .,;") or key
    number = _WHOLE_NUMBER.fullmatch(key)
    return number[1] + number[2] if number else key


def subject_key(name: str) -> Hashable:
    """Return one key for `S01`, `s1` and `s_01`, since taking one person for two would leak."""
    key = label_key(name)
    return tuple(_WORD_OR_NUMBER.findall(key)) or key


def canonical(name: str) -> str:
    """Return the word that named corpora use for a class, such as `happiness` for `Smiling`.

    Any other name comes back in lower case.
    """
    key = label_key(name)
    return _CANONICAL.get(key, key)


def known_label(row: Row, column: str, labels: Collection[str] | None) -> str:
    """Return a row's label. A misspelt one is refused, or its sample would vanish unnoticed."""
    label = canonical(row.text(column))
    if labels is not None and label not in labels:
        raise row.error(*unknown(column, row[column], labels).args)
    return label


def in_order(names: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct names, sorted without regard to case, and with 2 before 10."""

    def position(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold()), name

    return tuple(sorted(set(names), key=position))


def one_spelling(
    names: Iterable[str],
    what: str,
    problems: list[Problem],
    key: Callable[[str], Hashable] = label_key,
) -> dict[str, str]:
    """Map each name to the commonest of those with the same key, and report what was merged."""
    counts = Counter(names)
    groups = defaultdict(list)
    for name in counts:
        groups[key(name)].append(name)
    chosen = {}
    for group in groups.values():
        best = max(group, key=counts.__getitem__)
        chosen.update(dict.fromkeys(group, " ".join(visible(best).split())))
        if others := ", ".join(f"'{name}'" for name in group if name != best):
            problems.append(Problem("corrected", f"the {what} {others} is read as '{best}'"))
    return chosen
