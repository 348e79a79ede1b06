"""The `--set` keys of spotting."""

from typing import Literal, Self

from pydantic import Field, model_validator

from fer.core.settings import Settings


class SpotSettings(Settings):
    """How events are found. Durations are in seconds, so one choice suits any frame rate.

    Attributes:
        input: `photos` to find the face, or `faces` for frames that are cropped to it.
        fps: The frame rate of a folder. It also replaces a video's own, as slow motion needs.
        threshold: The lowest score that is reported.
        shortest, longest: The range of durations that is searched.
        least_motion: The noise floor, in 128ths of the face's side. Raise it to ignore twitches.
        rate: About how many frames a second are measured; faster video is thinned to it.
    """

    input: Literal["photos", "faces"] = "photos"
    detector: str = "builtin"
    fps: float | None = Field(None, gt=0)
    threshold: float = Field(2.4, ge=0)
    shortest: float = Field(0.12, ge=0.02)
    longest: float = Field(4.0, le=30)
    least_motion: float = Field(0.02, gt=0)
    rate: float = Field(50, ge=10, le=1000)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.shortest > self.longest:
            raise ValueError("shortest must not exceed longest")
        return self
