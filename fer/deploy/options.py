"""What a user asks of a prediction, and what a model needs in turn."""

import math
from dataclasses import dataclass
from typing import get_args

from fer.core.errors import UnusableSample, UserError, unknown
from fer.core.modelfile import ModelInfo
from fer.core.recipe import REFERENCE
from fer.core.samples import Input
from fer.deploy.inputs import Inputs


@dataclass(frozen=True)
class Options:
    """The options of `Predictor.stream`, which describes each. Times are in seconds."""

    input: Input | None = None
    smooth: float = 0.0
    baseline: float | None = None
    reference: Inputs | None = None
    window: float | None = None
    stride: float | None = None
    subject: str | None = None
    embeddings: bool = False
    keep_images: bool = False

    def check(self, info: ModelInfo) -> None:
        """Refuse what is wrong in itself, or means nothing for this model."""
        model = f"the model '{info.name}'"
        if self.input is not None and self.input not in get_args(Input):
            raise unknown("input", self.input, get_args(Input))
        if self.input == "flow" and any(recipe.clip != "flow" for recipe in info.preparation):
            raise UserError(
                f"{model} reads faces or clips, not flow maps",
                "Leave out --input flow, or name a model that was trained on flow.",
            )
        seconds = {
            "smooth": self.smooth or None,
            "baseline": self.baseline,
            "window": self.window,
            "stride": self.stride,
        }
        given = {name: value for name, value in seconds.items() if value is not None}
        for name, value in given.items():
            if isinstance(value, bool) or not 0 < value < math.inf:
                raise UserError(f"--{name} must be a number of seconds above 0, not {value}")
            if name in ("smooth", "baseline") and info.kind != "still":
                raise UserError(
                    f"--{name} follows faces from frame to frame, but {model} reads whole clips",
                    "Leave it out. --window gives a row for each part of a long video.",
                )
            if name == "window" and info.kind == "still":
                raise UserError(
                    f"--window cuts a video into clips, but {model} reads single frames",
                    "Leave it out. --smooth averages the frames' scores over time.",
                )
        if self.stride and not self.window:
            raise UserError("--stride is the step between windows", "Pass --window too.")
        if self.baseline and self.reference is not None:
            raise UserError("--baseline and --reference both give a person's baseline", "Keep one.")


# These errors name no input, so that a thousand images give one message.
def require_one_file(info: ModelInfo) -> None:
    """Refuse anything but a table, for a model that reads several files for each sample."""
    if names := sorted({recipe.source for recipe in info.preparation} - {"", REFERENCE}):
        columns = ", ".join(f"`path {name}`" for name in names)
        raise UnusableSample(
            f"the model '{info.name}' reads several files for each sample",
            f"Name a table with the columns `path` and {columns}.",
        )


def lacks_baseline(info: ModelInfo, options: Options, inputs: str) -> UnusableSample:
    if options.baseline:
        return UnusableSample(
            f"--baseline takes a video's first seconds, which {inputs} lack",
            "Pass --reference with a picture of the person at rest.",
        )
    column = "subject" if info.subject_baseline else f"path {REFERENCE}"
    return UnusableSample(
        f"the model '{info.name}' needs a person's baseline, which {inputs} lack",
        f"Pass --reference with that person's face, or name a table with a `{column}` column.",
        *["In a video, --baseline SECONDS takes each face's start."] * (info.kind == "still"),
    )
