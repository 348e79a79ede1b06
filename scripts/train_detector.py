"""Train the builtin face detector's two networks, on one core.

python scripts/train_detector.py data --out checkpoints
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from detector.data import portraits, videos, yunet_file
from detector.examples import HITS, MISSES, OTHERS, STRAYS, TILE_MARGIN, Faces
from detector.networks import Proposer, Refiner
from detector.scenes import SCENE, Scenes
from detector.teacher import Teacher
from torch import Tensor, nn
from torch.nn import functional

from fer.prepare.builtin import PROPOSER_SIDE, REFINER_SIDE, BuiltinDetector, Pyramid
from fer.prepare.faces import Face, crop, resize
from fer.synthetic.camera import FACE_SHARE, Camera
from fer.synthetic.faces import Person

FACE_TILE, OTHER_TILE = 56, 64  # equally sharp, so that sharpness can't tell them apart
DRAWN_FACES = 150
STEPS, MINED_SCENES = 1500, 1000  # in each round
COOLING_ROUNDS = 5
PROPOSER_ROWS = 34  # the non-faces of a batch that the proposer chooses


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
        """Run on a batch whose non-faces are these rows."""
        with torch.autocast("cpu", torch.bfloat16):
            output = self.network.train()(pixels.permute(0, 2, 3, 1)).flatten(1)
        self.difficulty[rows] = output[-OTHERS:, 0].detach().sigmoid() + self.least_difficulty
        return output

    def learn(self, loss: Tensor, share_of_rate: float) -> None:
        self.optimiser.param_groups[0]["lr"] = self.rate * share_of_rate
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()

    def export(self, path: Path, free_axes: dict[int, str]) -> Path:
        torch.onnx.export(
            self.network.eval(),
            (torch.zeros(1, REFINER_SIDE, REFINER_SIDE, 3, dtype=torch.uint8),),
            path,
            input_names=["pixels"],
            dynamic_axes={"pixels": free_axes},
            opset_version=17,
            dynamo=False,
        )
        return path


def train_step(
    proposer: Student, refiner: Student, faces: Faces, others: Tensor, share_of_rate: float
) -> list[float]:
    """Train both networks on one batch, and return each one's losses of finding and of placing."""
    rows = torch.cat([refiner.choose(OTHERS - PROPOSER_ROWS), proposer.choose(PROPOSER_ROWS)])
    order = torch.randperm(OTHERS)  # a batch treats non-faces differently by their position
    rows = rows[order]
    batch = faces.batch(others[rows], REFINER_SIDE)
    is_face = (torch.arange(STRAYS, len(batch.pixels)) < HITS).float()

    output = refiner.look(batch.pixels, rows)
    finding = functional.binary_cross_entropy_with_logits(output[STRAYS:, 0], is_face)
    placing = functional.smooth_l1_loss(output[:HITS, 1:], batch.landmarks, beta=0.02)
    refiner.learn(finding + 20 * placing, share_of_rate)
    losses = [finding.item(), placing.item()]

    halved = functional.avg_pool2d(batch.pixels, 2)
    output = proposer.look(functional.interpolate(halved, PROPOSER_SIDE, mode="bilinear"), rows)
    # What deceives the refiner is mostly beyond the proposer, and so counts for little here.
    weights = torch.where(order < OTHERS - PROPOSER_ROWS, 0.3, 2.0)
    weights = torch.cat([torch.ones(HITS + MISSES - STRAYS), weights])
    finding = functional.binary_cross_entropy_with_logits(output[STRAYS:, 0], is_face, weights)
    placing = functional.smooth_l1_loss(output[:HITS, 1:], batch.centre_and_log_size, beta=0.02)
    proposer.learn(finding + 3 * placing, share_of_rate)
    return [*losses, finding.item(), placing.item()]


def share_of_rate(step: int, rounds: int) -> float:
    """Warm up, hold, and fall to zero over the last rounds."""
    return min((step + 1) / 200, 1, (rounds - step / STEPS) / COOLING_ROUNDS)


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
    parser.add_argument("--out", type=Path, required=True, help="the folder for both networks")
    parser.add_argument("--rounds", type=int, default=10, help="of training and then mining")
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
    proposer = Student(Proposer(), rate=8e-3, least_difficulty=0.3)
    refiner = Student(Refiner(), rate=3e-3, least_difficulty=0.01)
    for round_ in range(arguments.rounds):
        print(f"round {round_ + 1}: {len(images)} faces, {len(others)} non-faces", flush=True)
        proposer.meet(others)
        refiner.meet(others)
        losses = [
            train_step(proposer, refiner, faces, others, share_of_rate(step, arguments.rounds))
            for step in range(round_ * STEPS, (round_ + 1) * STEPS)
        ]
        print(f"  losses {np.mean(losses, axis=0).round(4)} at {time.process_time():.0f} s")
        detector = BuiltinDetector(
            proposer.export(arguments.out / "face-proposer.onnx", {1: "height", 2: "width"}),
            refiner.export(arguments.out / "face-refiner.onnx", {0: "faces"}),
        )
        if round_ + 1 < arguments.rounds:
            others = torch.cat([others, mistakes(detector, teacher, scenes, MINED_SCENES)])


if __name__ == "__main__":
    main()
