"""FACS codes as sheets spell them, such as `4+L10`, `A1B+A2C` or `AU12(k)+17`."""

import re
from functools import lru_cache

from fer.datasets.sheets import NO_VALUE

# A question mark is a coder's word for a movement that fits no unit.
_NO_UNIT = frozenset({"none", "neutral", "0", "au0", "-", "\u2013", "\u2014", "?", "[]"})
_NOT_CODED = (NO_VALUE | {"na", "unknown"}) - _NO_UNIT
_SEPARATOR = re.compile(r"[+,;|&]|(?<![a-z])(?:or|and)(?![a-z])|/(?=\s*(?:au)?[lr]?\d)(?<=\d/)")
_CODE = re.compile(
    r"""[\s(\['"]* (?:ref\s*\(\s*)? (?:(?:au|ad|m)[\s_]*)?
    (?:[lrabtu](?:/[lra])?[\s()]*)?                 # the side, or asymmetry
    0?(?P<unit>[1-9]\d?)(?:\.0+)?(?![\d.])
    (?:\(?[a-e](?:/[a-e])?\b|[a-e])?[lr]?                 # the intensity, or the side
    (?:\s*\((?P<remark>[a-z]+)\))? [\s)\]'"]*""",
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def parse_units(text: str) -> frozenset[int] | None:
    """Return the units that a cell names, or None if it says that the sample wasn't coded.

    Side and intensity are dropped. A unit marked `(k)`, for kept still, is absent, as in CD6ME.

    Raises:
        ValueError: The cell is not a code.
    """
    cell = text.strip().lower()
    if cell in _NO_UNIT or cell in _NOT_CODED:
        return frozenset() if cell in _NO_UNIT else None
    units, still = set[int](), set[int]()
    # A part without a digit is a remark, such as `soft focus`.
    for part in (part for part in _SEPARATOR.split(cell) if re.search(r"\d", part)):
        position = 0
        while position < len(part):
            if not (code := _CODE.match(part, position)):
                raise ValueError(f"'{text}' is not a list of action units")
            (still if code["remark"] == "k" else units).add(int(code["unit"]))
            position = code.end()
    if not units | still:
        raise ValueError(f"'{text}' is not a list of action units")
    return frozenset(units - still)


def known_units(text: str) -> frozenset[int] | None:
    """Return the units of a cell, or None if it gives none that can be read."""
    try:
        return parse_units(text)
    except ValueError:
        return None
