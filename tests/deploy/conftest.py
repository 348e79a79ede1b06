from fractions import Fraction

import av
import numpy as np
import pytest
from scipy.special import expit, softmax

from fer.core.modelfile import ModelInfo
from fer.core.recipe import Recipe
from fer.core.targets import Classes
from fer.deploy.predictor import Predictor


class Colours:
    """A model whose logits are its first input's mean colour, less that of any other input."""

    def __init__(self, info):
        self.info = info

    def embed(self, rows, baseline=None):
        assert (baseline is not None) == self.info.subject_baseline
        first, *others = (self._colour(rows, recipe) for recipe in self.info.preparation)
        colours = first - sum(others)
        if baseline:
            colours -= self._colour(baseline, self.info.preparation[0]).mean(0)
        links = {"softmax": lambda x: softmax(x / 50, 1), "sigmoid": lambda x: expit(x / 50 - 2)}
        return links.get(self.info.target.link, np.array)(colours), colours

    def scores(self, rows, baseline=None):
        return self.embed(rows, baseline)[0]

    def _colour(self, rows, recipe):
        assert rows[recipe].shape[1:] == recipe.shape
        return rows[recipe].reshape(len(rows[recipe]), -1, 3).mean(1)


@pytest.fixture
def describe():
    def build(*recipes, target=None, kind="still", **fields):
        return ModelInfo(
            name="colours",
            architecture={},
            target=target or Classes(names=("red", "green", "neutral")),
            kind=kind,
            input="faces",
            preparation=[Recipe(**{"size": 16, **recipe}) for recipe in recipes or [{}]],
            **fields,
        )

    return build


@pytest.fixture
def colours(describe):
    """Return a function from the arguments of `describe` to a predictor."""
    return lambda *recipes, **fields: Predictor(Colours(describe(*recipes, **fields)))


@pytest.fixture
def write_video(tmp_path):
    """Return a function that stores frames without loss, by default at 10 a second."""

    def write(frames, times=None, name="video.mkv"):
        height, width = frames[0].shape[:2]
        with av.open(tmp_path / name, "w") as container:
            stream = container.add_stream("ffv1", 10, width=width, height=height, pix_fmt="bgr0")
            stream.codec_context.time_base = tick = Fraction(1, 1000)
            for index, pixels in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(pixels)
                frame.time_base = tick
                frame.pts = round(1000 * (times[index] if times else index / 10))
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return tmp_path / name

    return write
