"""Train the builtin face detector's three networks, on one core.

python scripts/train_detector.py data --out checkpoints
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from detector.data import portraits, videos, yunet_file
from detector.examples import ALIGNED, HITS, MISSES, OTHERS, STRAYS, TILE_MARGIN, Faces
from detector.networks import Proposer, Refiner
from detector.scenes import SCENE, Scenes
from detector.teacher import Teacher
from torch import Tensor, nn
from torch.nn import functional

from fer.prepare.builtin import FILES, PROPOSER_SIDE, REFINER_SIDE, BuiltinDetector, Pyramid
from fer.prepare.faces import Face, crop, resize
from fer.synthetic.camera import FACE_SHARE, Camera
from fer.synthetic.faces import Person

FACE_TILE, OTHER_TILE = 56, 64  # equally sharp, so that sharpness can't tell them apart
DRAWN_FACES = 150
STEPS, MINED_SCENES = 1500, 1000  # in each round
COOLING_SHARE = 0.6
JUDGE_ROWS, REFINER_ROWS, PROPOSER_ROWS = 44, 34, 34  # the non-faces of a batch that each chooses
JUDGED_FACES = slice(HITS - ALIGNED - 16, HITS + 8)  # the aligned hits, and a few of the rest


class Student:
    """One network in training, and how difficult it finds each non-face."""

    def __init__(self, network: nn.Module, rate: float, least_difficulty: float) -> None:
        self.network = network.to(memory_format=torch.channels_last)
        self.rate, self.least_difficulty = rate, least_difficulty
        self.optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
        self.difficulty = torch.empty(0)

    def meet(self, others: Tensor) -> None:
        unseen = torch.full((len(others) - len(self.difficulty),), 0.3)
        self.difficulty = torch.cat([self.difficulty, unseen])

    def choose(self, count: int) -> Tensor:
        """Draw non-faces, the more often the more wrong they were last time."""
        ladder = self.difficulty.cumsum(0)
        return torch.searchsorted(ladder, torch.rand(count) * ladder[-1])

    def look(self, pixels: Tensor, rows: Tensor) -> Tensor:
        """Run on a batch that ends with these rows of the non-faces."""
        with torch.autocast("cpu", torch.bfloat16):
            output = self.network.train()(pixels.permute(0, 2, 3, 1)).flatten(1)
        self.difficulty[rows] = output[-len(rows) :, 0].detach().sigmoid() + self.least_difficulty
        return output

    def learn(self, loss: Tensor, share_of_rate: float) -> None:
        self.optimiser.param_groups[0]["lr"] = self.rate * share_of_rate
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()

    def export(self, path: Path, free_axes: dict[int, str]) -> None:
        torch.onnx.export(
            self.network.eval(),
            (torch.zeros(1, REFINER_SIDE, REFINER_SIDE, 3, dtype=torch.uint8),),
            path,
            input_names=["pixels"],
            dynamic_axes={"pixels": free_axes},
            opset_version=17,
            dynamo=False,
        )


def train_refiner(
    student: Student, pixels: Tensor, rows: Tensor, landmarks: Tensor, strays: int, rate: float
) -> list[float]:
    """Train on windows that start with those that have these landmarks, and end with `rows`."""
    output = student.look(pixels, rows)
    is_face = (torch.arange(strays, len(pixels)) < len(landmarks)).float()
    finding = functional.binary_cross_entropy_with_logits(output[strays:, 0], is_face)
    placing = functional.smooth_l1_loss(output[: len(landmarks), 1:], landmarks, beta=0.02)
    student.learn(finding + 20 * placing, rate)
    return [finding.item(), placing.item()]


def train_step(
    proposer: Student, refiner: Student, judge: Student, faces: Faces, others: Tensor, rate: float
) -> list[float]:
    """Train the networks on one batch, and return each one's losses of finding and of placing."""
    choices = judge.choose(JUDGE_ROWS), refiner.choose(REFINER_ROWS), proposer.choose(PROPOSER_ROWS)
    order = torch.randperm(OTHERS)  # a batch treats non-faces differently by their position
    rows = torch.cat(choices)[order]
    batch = faces.batch(others[rows], REFINER_SIDE)

    judged = order < JUDGE_ROWS + REFINER_ROWS // 3
    pixels = torch.cat([batch.pixels[JUDGED_FACES], batch.pixels[-OTHERS:][judged]])
    losses = train_refiner(judge, pixels, rows[judged], batch.landmarks[JUDGED_FACES], 0, rate)
    losses += train_refiner(refiner, batch.pixels, rows, batch.landmarks, STRAYS, rate)

    is_face = (torch.arange(STRAYS, len(batch.pixels)) < HITS).float()
    halved = functional.avg_pool2d(batch.pixels, 2)
    output = proposer.look(functional.interpolate(halved, PROPOSER_SIDE, mode="bilinear"), rows)
    # What deceives the others is mostly beyond the proposer, and so counts for little here.
    weights = torch.where(order < OTHERS - PROPOSER_ROWS, 0.3, 2.0)
    weights = torch.cat([torch.ones(HITS + MISSES - STRAYS), weights])
    finding = functional.binary_cross_entropy_with_logits(output[STRAYS:, 0], is_face, weights)
    placing = functional.smooth_l1_loss(output[:HITS, 1:], batch.centre_and_log_size, beta=0.02)
    proposer.learn(finding + 3 * placing, rate)
    return [*losses, finding.item(), placing.item()]


def share_of_rate(step: int, rounds: int) -> float:
    """Warm up, hold, and fall to zero over the last rounds."""
    return min((step + 1) / 200, 1, (1 - step / STEPS / rounds) / COOLING_SHARE)


def drawn_portrait(rng: np.random.Generator) -> np.ndarray:
    """Return one of the drawn people that the demo uses, cropped about as FairFace is."""
    actions = {int(unit): rng.random() for unit in rng.choice([1, 2, 4, 5, 9, 12, 25, 26], 3)}
    photo = Camera(Person(rng), (160, 160), rng).photograph(actions)
    return crop(photo, Face.around(80, 80, 1.15 * 160 * FACE_SHARE), 112)


def tiles_of(pyramid: Pyramid, windows: list[Face]) -> list[np.ndarray]:
    wider = (
        Face(Face.around(*window.centre, TILE_MARGIN * window.side).box, angle=window.angle)
        for window in windows
    )
    return [pyramid.crop(window, OTHER_TILE) for window in wider]


def stacked(tiles: list[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.array(tiles)).permute(0, 3, 1, 2).contiguous()


def random_tiles(scenes: Scenes, count: int) -> Tensor:
    tiles = []
    for _ in range(count):
        places = np.random.uniform([30, 30, 3.2], [SCENE - 30, SCENE - 30, 5.3], (30, 3))
        windows = [Face.around(x, y, np.exp(side)) for x, y, side in places]
        tiles += tiles_of(Pyramid(scenes()), windows)
    return stacked(tiles)


def mistakes(detector: BuiltinDetector, teacher: Teacher, scenes: Scenes, count: int) -> Tensor:
    """Return tiles of whatever the detector comes near to taking for a face."""
    tiles = []
    for _ in range(count):
        pyramid = Pyramid(scenes())
        proposals = [face for step in range(2, 9) for face in detector.propose(pyramid, step)]
        near_faces = tiles_of(pyramid, detector.refine(pyramid, proposals, (-3, -3)))
        tiles += [tile for tile in near_faces if not teacher.sees_face(tile)]
        tiles += tiles_of(pyramid, proposals[::25])
    return stacked(tiles)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the folders faces and weights")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the networks")
    parser.add_argument("--rounds", type=int, default=20, help="of training and then mining")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    np.random.seed(0)
    rng = np.random.default_rng(0)
    arguments.out.mkdir(parents=True, exist_ok=True)

    teacher = Teacher(yunet_file(arguments.data))
    photos = [portrait.image for portrait in portraits(arguments.data, "training")]
    images, landmarks = teacher.label(photos + [drawn_portrait(rng) for _ in range(DRAWN_FACES)])
    faces = Faces(np.array([resize(image, FACE_TILE) for image in images]), landmarks)
    frames = videos(arguments.data, "training").values()
    faceless = [[teacher.without_faces(frame) for frame in video] for video in frames]
    scenes = Scenes(faceless, np.array(photos), rng)
    others = random_tiles(scenes, MINED_SCENES)
    students = (
        Student(Proposer(), rate=8e-3, least_difficulty=0.3),
        Student(Refiner(16, 32, 64), rate=3e-3, least_difficulty=0.03),
        Student(Refiner(32, 64, 96), rate=2e-3, least_difficulty=0.005),
    )
    free_axes = {1: "height", 2: "width"}, {0: "faces"}, {0: "faces"}
    for round_ in range(arguments.rounds):
        print(f"round {round_ + 1}: {len(images)} faces, {len(others)} non-faces", flush=True)
        for student in students:
            student.meet(others)
        losses = [
            train_step(*students, faces, others, share_of_rate(step, arguments.rounds))
            for step in range(round_ * STEPS, (round_ + 1) * STEPS)
        ]
        print(f"  losses {np.mean(losses, axis=0).round(4)} at {time.process_time():.0f} s")
        for student, file, axes in zip(students, FILES, free_axes, strict=True):
            student.export(arguments.out / file, axes)
        if round_ + 1 < arguments.rounds:
            detector = BuiltinDetector(arguments.out)
            others = torch.cat([others, mistakes(detector, teacher, scenes, MINED_SCENES)])


if __name__ == "__main__":
    main()
