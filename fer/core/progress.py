"""Progress and warnings. Both go to standard error, and results to standard output."""

import logging
import sys
from typing import Any

from tqdm import tqdm

log = logging.getLogger("fer")


def progress(description: str, total: int | None, unit: str) -> "tqdm[Any]":
    """Return a bar that shows only for work that takes a while, and seldom in a log file."""
    interval = 0.2 if sys.stderr.isatty() else 15
    return tqdm(
        desc=description, total=total, unit=unit, delay=1, mininterval=interval, leave=False
    )
