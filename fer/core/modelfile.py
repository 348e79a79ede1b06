"""The model file: one `.safetensors` file that holds arrays and a description, and no code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fer.core.errors import UserError, unknown
from fer.core.files import bundled, replacing
from fer.core.method import State
from fer.core.recipe import Recipe
from fer.core.records import Record
from fer.core.samples import Input, Kind

MODEL_FORMAT = 2
DEFAULT_MODEL = "ferplus"
_SEEN = "training_digests"


class ModelInfo(Record):
    """A model's description. In a file's metadata, each field is one entry of JSON.

    Attributes:
        architecture: The method's config, with every default filled in. In format 1 it is the keys
            that were given.
        preparation: The recipe of each input. One whose `source` is `reference` is the person's
            neutral face.
        subject_baseline: Whether it describes a face relative to other faces of the same person.
        temperature: Divides the logits, so that scores are calibrated.
        training_subjects: Each as `corpus/subject`, those of a model that it started from included.
    """

    format: int = MODEL_FORMAT
    name: str
    architecture: dict[str, Any]
    kind: Kind
    input: Input
    preparation: list[Recipe]
    subject_baseline: bool = False
    temperature: float = Field(default=1.0, gt=0, allow_inf_nan=False)
    training_subjects: list[str] = []
    licence: str = ""
    training: dict[str, Any] = {}

    def to_metadata(self) -> dict[str, str]:
        return {key: json.dumps(value) for key, value in self.model_dump(mode="json").items()}

    @classmethod
    def from_metadata(cls, metadata: dict[str, str], path: Path) -> "ModelInfo":
        if "architecture" not in metadata:
            raise UserError(
                f"{path} is not a fer model: it has no description",
                "Name a file written by `fer train` or `fer export`.",
            )
        try:
            if json.loads(metadata["format"]) > MODEL_FORMAT:
                raise UserError(f"{path} was written by a later release", "Upgrade fer-lab.")
            known = metadata.keys() & {*cls.model_fields, "classes"}
            return cls(**{key: json.loads(metadata[key]) for key in known})
        except (KeyError, TypeError, ValueError, ValidationError) as error:
            raise UserError(f"{path} has a damaged description", str(error)) from None


@dataclass(frozen=True)
class ModelFile:
    """A stored model.

    Attributes:
        seen: 64-bit digests of the training samples, so that testing on one can be refused.
    """

    info: ModelInfo
    state: State
    seen: np.ndarray

    def save(self, path: Path) -> None:
        arrays = {**self.state, _SEEN: self.seen}
        content = save(
            {key: np.asarray(value, order="C") for key, value in arrays.items()},
            self.info.to_metadata(),
        )
        with replacing(path) as temporary:
            temporary.write_bytes(content)

    @classmethod
    def open(cls, path: Path) -> "ModelFile":
        try:
            with safe_open(path, "numpy") as file:
                info = ModelInfo.from_metadata(file.metadata() or {}, path)
                state = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        except (SafetensorError, TypeError) as error:
            raise UserError(
                f"{path} is not a readable .safetensors file: {error}",
                "Name a file written by `fer train`, or copy it again.",
            ) from None
        seen = state.pop(_SEEN, np.empty(0, np.uint64))
        return cls(info, state, seen)


def shipped_models() -> list[str]:
    return sorted(path.stem for path in bundled("checkpoints").glob("*.safetensors"))


def find_model(model: Path | str, shipped_as: str = ".safetensors") -> Path:
    """Return the file of a model given by path, or by the name of a shipped one."""
    path = Path(model)
    if path.is_file():
        return path
    if str(model) in shipped_models():
        return bundled("checkpoints") / f"{model}{shipped_as}"
    if path.suffix or len(path.parts) > 1:
        raise UserError(f"no such model file: {path}")
    raise unknown("model", model, shipped_models())
