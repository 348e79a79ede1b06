"""Counts, lists and file names, as messages and tables give them."""

from collections.abc import Iterable


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def some(names: Iterable[object], shown: int = 8) -> str:
    """Return the first few of `names`, such as "a, b, c and 5 more"."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - shown} more" if len(listed) > shown else ""
    return ", ".join(listed[:shown]) + rest


def spelt_out(name: object) -> str:
    """Return a file's name with an escape for each byte that isn't text."""
    return str(name).encode(errors="backslashreplace").decode()
