"""What the stored descriptions of a model and of a run have in common."""

from typing import Any

from pydantic import BaseModel, computed_field, model_validator

from fer.core.targets import AnyTarget, Classes


class Record(BaseModel):
    """A description as it is stored in a file, with the number of its format and its target."""

    format: int
    target: AnyTarget

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, record: Any) -> Any:
        """Format 1 had no `target`, and listed only its `classes`."""
        if isinstance(record, dict) and "target" not in record and "classes" in record:
            return {**record, "target": Classes(names=record["classes"])}
        return record

    @computed_field  # type: ignore[prop-decorator]
    @property
    def classes(self) -> list[str]:
        """The names of the target's outputs, in the order of the scores."""
        return list(self.target.names)
