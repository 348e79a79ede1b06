import numpy as np
import pytest

from fer.core.recipe import FACE_TEMPLATE
from fer.synthetic.acted_corpora import write_video
from fer.synthetic.acting import Actor, Movement, Portrait, head_drift
from fer.synthetic.canvas import to_pixels
from fer.synthetic.faces import Person

SCRIPT = [
    Movement("brow raise", 0.6, 0.76, 0.96, 1.2),
    Movement("blink", 1.4, 1.48, 1.64, 0.4),
    Movement("smile", 2.0, 2.48, 3.0, 1.4),
    Movement("squeeze", 3.3, 3.38, 3.54, 4, reach=0.1),
]


@pytest.fixture(scope="session")
def film():
    """Return four seconds of a drawn, drifting face with two events and two blinks."""

    def film(seed=1, fps=25):
        random, times = np.random.default_rng(seed), np.arange(4 * fps) / fps
        image = Person(random).portrait({}).clip(0, 255).astype(np.uint8)
        actor = Actor(Portrait("drawn", image, to_pixels(FACE_TEMPLATE)), (288, 288))
        return list(actor.perform(SCRIPT, times, head_drift(times, 4, random), 2, random))

    return film


@pytest.fixture(scope="session")
def videos(film, tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for seed in (1, 2):
        write_video(folder / f"{seed}.mp4", film(seed), 25)
    return [folder / "1.mp4", folder / "2.mp4"]
