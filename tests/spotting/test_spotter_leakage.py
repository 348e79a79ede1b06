"""Change a held-out subject's video and events: that fold's threshold must stay identical."""

import numpy as np
import pytest

import fer
from fer.spotting.config import BUILT_IN
from fer.synthetic.acted_corpora import write_video


class Changes:
    def spot(self, video):
        greys = np.array([frame.grey()[::4, ::4] for frame in video], float)
        return [(at, at + 9, abs(greys[at + 5] - greys[at]).mean()) for at in range(0, 90, 5)]


@pytest.fixture(scope="module")
def thresholds(film, videos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("leakage")
    write_video(folder / "other.mp4", film(1)[::-1], 25)
    found = []
    for video, events in ((videos[0], ["15,24", "50,75"]), (folder / "other.mp4", ["75,84"])):
        rows = [f"{video},held-out,25,{frames}" for frames in events]
        rows += [f"{videos[1]},other,25,{frames}" for frames in ("15,24", "50,75")]
        (folder / "events.csv").write_text("\n".join(["path,subject,fps,onset,offset", *rows]))
        options = {"protocol": "spotting", "out": folder / "run", "overwrite": True}
        run = fer.evaluate("table", folder / "events.csv", methods=[*BUILT_IN, Changes], **options)
        found.append({name: scores["thresholds"] for name, scores in run.metrics.items()})
    return found


@pytest.mark.parametrize("spotter", [*BUILT_IN, "Changes"])
def test_a_fold_learns_nothing_from_its_test_subject(thresholds, spotter):
    before, after = (run[spotter] for run in thresholds)
    assert before["held-out"] == after["held-out"]
    assert before["other"] != after["other"]  # the fold that trains on that subject does change
