"""The resolved settings of a spotter that is evaluated."""

from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import Field

from fer.core.config import InputsConfig, MethodConfig
from fer.core.recipe import Recipe
from fer.core.settings import Settings
from fer.spotting.settings import FollowSettings, MotionSettings, ReadingSettings

BUILT_IN: dict[str, type[FollowSettings]] = {"motion": MotionSettings, "lbp": FollowSettings}


class Thresholding(Settings):
    """Which candidates count as events.

    Attributes:
        threshold: The lowest score of an event. By default a fold's training subjects choose it.
    """

    threshold: float | None = None


class SpotterConfig(MethodConfig, Thresholding):
    """A spotter with its settings.

    Attributes:
        spotter: A name in `BUILT_IN`, or a user's class, class path or object.
        settings: A built-in spotter's own, or how a video is read for a user's.
        arguments: For a user's class.
    """

    family: Literal["spotter"] = "spotter"
    spotter: Any
    settings: ReadingSettings
    arguments: dict[str, Any] = Field(default_factory=dict)

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.settings, FollowSettings)

    @property
    def is_fixed(self) -> bool:
        return self.threshold is not None

    @property
    def stored(self) -> dict[str, Any]:
        """All its values. `model_dump` would take a user's object apart."""
        return dict(self) | {"settings": dict(self.settings)}

    @property
    def inputs_of_parts(self) -> list[InputsConfig]:
        return []

    def with_recipes(self, change: Callable[[Recipe], Recipe]) -> Self:
        return self
