"""The `--set` keys of spotting. Durations are in seconds, so one choice suits any frame rate."""

from typing import Literal, Self

from pydantic import Field, model_validator

from fer.core.settings import Settings


class ReadingSettings(Settings):
    """How a video is read.

    Attributes:
        fps: The frame rate of a folder. It also replaces a video's own, as slow motion needs.
    """

    fps: float | None = Field(None, gt=0)


class FollowSettings(ReadingSettings):
    """How the face is followed.

    Attributes:
        input: `photos` to find the face, or `faces` for frames that are cropped to it.
        detector: `builtin`, `cascade`, `yunet` or a YuNet file.
        rate: About how many frames a second are measured; faster video is thinned to it.
    """

    input: Literal["photos", "faces"] = "photos"
    detector: str = "builtin"
    rate: float = Field(50, ge=10, le=1000)


class MotionSettings(FollowSettings):
    """Which movements are searched for.

    Attributes:
        shortest, longest: The range of durations, in seconds.
        least_motion: The noise floor, in 128ths of the face's side. Raise it to ignore twitches.
    """

    shortest: float = Field(0.12, ge=0.02)
    longest: float = Field(4.0, le=30)
    least_motion: float = Field(0.02, gt=0)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.shortest > self.longest:
            raise ValueError("shortest must not exceed longest")
        return self


class SpotSettings(MotionSettings):
    """How events are found.

    Attributes:
        threshold: The lowest score that is reported.
    """

    threshold: float = Field(2.4, ge=0)
