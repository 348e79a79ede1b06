"""What a benchmark row is. Each side of a row runs in a fresh process."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Bench:
    """What a row may use to set itself up, which is not timed.

    Attributes:
        data: The folder with `london`, `megc2019-flow`, `videos` and `weights`.
        scratch: An empty folder of the row's own.
        scale: Multiplies the size of the job.
        api: Whether the growth rows call fer from a Python script, instead of running its command.
    """

    data: Path
    scratch: Path
    device: str
    scale: float = 1.0
    api: bool = False


@dataclass(frozen=True)
class Comparison:
    """Our way and the usual way to do one job. Both start with an empty cache.

    Attributes:
        work, baseline_name: The table's text.
        baseline: None where only our time or rate is given.
        baseline_factor: Scales the time of a baseline that does only part of the job.
        check: Given our result and the baseline's, raises AssertionError unless they are
            equivalent, and returns a few words on how close they are.
        items: If given, the table also shows our rate in these, such as (472, "frames").
    """

    work: str
    ours: Callable[[], Any]
    check: Callable[[Any, Any], str]
    baseline: Callable[[], Any] | None = None
    baseline_name: str = ""
    baseline_factor: float = 1.0
    items: tuple[int, str] | None = None


class NeedsGPU(Exception):
    """Raised with its work by a row that means nothing on a CPU."""
