"""An image feature, taken on each frame of a clip."""

from typing import Literal

from torch import Tensor

from fer.features.base import Feature

Pool = Literal["mean", "max", "none"]


class PerFrame(Feature):
    """Pools the frames' features over time, or with `none` gives a step for each frame."""

    views = ("sequence",)
    exact = False

    def __init__(self, feature: Feature, pool: Pool) -> None:
        super().__init__()
        self.feature, self.pool = feature, pool
        self.histogram = feature.histogram  # type: ignore[misc]

    def forward(self, clips: Tensor) -> Tensor:
        frames = self.feature(clips.flatten(0, 1)).unflatten(0, (-1, clips.shape[1]))
        if self.pool == "none":
            return frames.flatten(2)
        return frames.mean(1) if self.pool == "mean" else frames.amax(1)
