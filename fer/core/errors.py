"""Mistakes that the user can put right."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec


class UserError(Exception):
    """A problem with the user's files or settings. The command line ends with status 2.

    The first argument names the file and the cause; the others give details and the remedy.
    """

    def __str__(self) -> str:
        return "\n  ".join(str(line) for line in self.args)


class UnusableSample(UserError):
    """One image or clip can't be read. Callers collect these and name them all at once."""


class NoFace(UnusableSample):
    """One image or clip was read, but the detector found no face in it."""


def unknown(what: str, name: object, valid: Iterable[str]) -> UserError:
    """Return the error for a misspelt name, with the nearest valid one."""
    options = sorted(valid)
    by_lower_case = {option.lower(): option for option in options}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=0.5)
    hint = f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
    return UserError(f"unknown {what} '{name}'.{hint}", f"choose from: {', '.join(options)}")


@contextmanager
def needing_full_install(what: str) -> Iterator[None]:
    """Explain a missing package, in an install that is for prediction alone."""
    try:
        yield
    except ModuleNotFoundError as error:
        if find_spec("torch"):
            raise
        package = (error.name or "a package").partition(".")[0]
        raise UserError(
            f"{what} needs {package}, which this install for prediction alone lacks",
            "Install the whole product with `pip install fer-lab`. Without it, `fer predict`,",
            "`stream` and `live` run the shipped model and .onnx files.",
        ) from None
