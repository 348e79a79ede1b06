"""Preparing clips, optical flow and spotting."""

import os
import shutil
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from skimage.registration import optical_flow_tvl1

from benchmarks.harness import Bench, Comparison
from fer.core.cache import cache_folder
from fer.core.recipe import Recipe
from fer.core.samples import Sample, Samples
from fer.core.targets import Classes
from fer.prepare.corpus import prepare_corpus
from fer.prepare.detectors import load_detector, main_face
from fer.prepare.faces import crop
from fer.prepare.flow import optical_flow
from fer.prepare.images import read_image
from fer.prepare.registration import SIDE, face_mask
from fer.synthetic.acted_corpora import random_movement, write_frames, write_long_videos
from fer.synthetic.acting import ACTIONS, Actor, Portrait, head_drift
from fer.workflows.spot import spot

_CLIPS, _FRAMES, _VGA = 255, 67, (640, 480)
_FLOW = Recipe(clip="flow")


def _portraits(bench: Bench, count: int) -> list[Portrait]:
    portraits = []
    for path in sorted((bench.data / "london" / "neutral").glob("*.jpg"))[-count:]:
        image = read_image(path)
        landmarks = main_face(image, load_detector("builtin")).landmarks
        assert landmarks is not None
        portraits.append(Portrait(path.stem, image, landmarks))
    return portraits


def _corpus(bench: Bench, annotated: bool) -> Samples:
    """A corpus of CASME II's size. Five clips are rendered, and the others are links to them."""
    random, times = np.random.default_rng(0), np.arange(_FRAMES) / 200
    rendered = []
    for portrait in _portraits(bench, 5):
        movement = random_movement("smile", 0, times[-1], 1, random)
        head = head_drift(times, 3, random)
        folder = bench.scratch / portrait.name
        frames = Actor(portrait, _VGA).perform([movement], times, head, 2, random)
        write_frames(folder, frames, "img{}.jpg")
        rendered.append((folder, 1 + round(200 * movement.apex)))
    rows = []
    for index, (source, apex) in enumerate(islice(cycle(rendered), round(_CLIPS * bench.scale))):
        folder = shutil.copytree(source, bench.scratch / f"clip{index}", copy_function=os.link)
        # Each has a frame rate of its own, or the cache would prepare only one of the copies.
        sample = Sample(folder.name, folder, "smile", is_clip=True, fps=200 + index / 1000)
        rows.append(replace(sample, apex=apex) if annotated else sample)
    return Samples("clips", "all", "photos", Classes(names=("smile",)), tuple(rows))


def _prepare(samples: Samples) -> tuple[int, int]:
    return len(prepare_corpus(samples, [_FLOW]).usable), len(samples)


def _all_usable(counts: tuple[int, int], _: None) -> str:
    assert counts[0] == counts[1]
    return f"all {counts[0]} clips usable"


def preparing(bench: Bench, annotated: bool) -> Comparison:
    samples = _corpus(bench, annotated)
    apex = "annotated" if annotated else "estimated"
    work = f"Preparing {len(samples)} clips of {_FRAMES} 640x480 JPEG frames, apex {apex}"
    return Comparison(work, partial(_prepare, samples), _all_usable)


def _prepare_in(cache: Path, samples: Samples) -> tuple[int, int]:
    before = cache_folder().parent
    os.environ["FER_CACHE_DIR"] = str(cache)
    try:
        return _prepare(samples)
    finally:
        os.environ["FER_CACHE_DIR"] = str(before)


def reopening(bench: Bench) -> Comparison:
    again = partial(_prepare_in, bench.scratch / "warm-cache", _corpus(bench, annotated=True))
    again()
    return Comparison("Reopening those prepared clips", again, _all_usable)


def _our_flows(pairs: np.ndarray, method: str) -> np.ndarray:
    return np.array([optical_flow(first, second, method) for first, second in pairs])  # type: ignore[arg-type]


def _reference_flows(pairs: np.ndarray) -> np.ndarray:
    return np.array([np.dstack(optical_flow_tvl1(*pair)[::-1]) for pair in pairs])


def _errors(truth: np.ndarray, required: bool, ours: np.ndarray, theirs: np.ndarray) -> str:
    length = np.linalg.norm(truth, axis=3)
    moving = length > length.max(axis=(1, 2), keepdims=True) / 2
    errors = np.linalg.norm(np.array([ours, theirs]) - truth, axis=4)
    on_face, on_moving = errors[:, :, face_mask(SIDE) == 1].mean((1, 2)), errors[:, moving].mean(1)
    assert not required or (on_face[0] <= on_face[1] and on_moving[0] <= on_moving[1])
    return (
        f"error {on_face[0]:.3f} against {on_face[1]:.3f} px on the face, "
        f"{on_moving[0]:.3f} against {on_moving[1]:.3f} where it moves"
    )


def flow(bench: Bench, method: str) -> Comparison:
    random = np.random.default_rng(0)
    pairs, truth = [], []
    for portrait in _portraits(bench, 10):
        actor, face = Actor(portrait, (320, 320)), None
        for action in random.choice(list(ACTIONS), max(round(6 * bench.scale), 1)):
            movement = random_movement(action, 0, 1, random.uniform(0.3, 1), random)
            times = np.array([0, movement.apex])
            frames = list(actor.perform([movement], times, np.zeros((2, 4)), 2, random))
            face = face or replace(main_face(frames[0], load_detector("builtin")), angle=0)
            pairs.append([crop(cv2.cvtColor(f, cv2.COLOR_RGB2GRAY), face, SIDE) for f in frames])
            truth.append(crop(actor.field(movement), face, SIDE) * SIDE / face.side)
    is_default = method == _FLOW.optical_flow
    return Comparison(
        f"Flow ({method}) of {len(pairs)} pairs of 128x128 crops",
        partial(_our_flows, np.array(pairs), method),
        partial(_errors, np.array(truth), is_default),
        partial(_reference_flows, np.array(pairs)),
        "scikit-image's TV-L1",
    )


def _spotted(video: Path) -> int:
    return len(spot(video))


def _most_found(true: int, spotted: int, _: None) -> str:
    assert abs(spotted - true) <= true / 3
    return f"{spotted} events spotted, {true} true"


def spotting(bench: Bench) -> Comparison:
    seconds, (portrait,) = 60 * bench.scale, _portraits(bench, 1)
    table = write_long_videos(bench.scratch, [portrait], seconds, size=_VGA, rates=[30])
    return Comparison(
        f"Spotting in {seconds:g} s of 640x480 H.264 video at 30 fps",
        partial(_spotted, bench.scratch / f"{portrait.name}.mp4"),
        partial(_most_found, len(table.read_text().splitlines()) - 1),
        items=(round(30 * seconds), "frames"),
    )


ROWS = {
    "clips": partial(preparing, annotated=True),
    "clips-no-apex": partial(preparing, annotated=False),
    "clips-reopen": reopening,
    "flow": partial(flow, method="dis"),
    "flow-farneback": partial(flow, method="farneback"),
    "spotting": spotting,
}
