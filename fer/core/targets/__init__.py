"""What a model predicts: a class, several action units at once, numbers, or events in a video."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from fer.core.targets.base import NO_ANSWER, Target
from fer.core.targets.classes import Classes
from fer.core.targets.continuous import Continuous
from fer.core.targets.intervals import Intervals
from fer.core.targets.multilabel import CD6ME_UNITS, MultiLabel

__all__ = [
    "CD6ME_UNITS",
    "NO_ANSWER",
    "AnyTarget",
    "Classes",
    "Continuous",
    "Intervals",
    "MultiLabel",
    "Target",
]

# The type of a field that is stored in a file.
if TYPE_CHECKING:
    AnyTarget = Target
else:
    AnyTarget = Annotated[
        Classes | MultiLabel | Continuous | Intervals, Field(discriminator="kind")
    ]
