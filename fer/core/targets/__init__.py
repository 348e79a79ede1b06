"""What a model predicts: a class, several action units at once, numbers, or events in a video."""

from typing import TYPE_CHECKING, Annotated, Any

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
    "with_class_target",
]

# The type of a field that is stored in a file.
if TYPE_CHECKING:
    AnyTarget = Target
else:
    AnyTarget = Annotated[
        Classes | MultiLabel | Continuous | Intervals, Field(discriminator="kind")
    ]


def with_class_target(record: Any) -> Any:
    """Give a stored record its `target`. Format 1 had none, and listed only its `classes`."""
    if isinstance(record, dict) and "target" not in record and "classes" in record:
        return {**record, "target": Classes(names=record["classes"])}
    return record
