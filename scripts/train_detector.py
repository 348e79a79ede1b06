"""Train the builtin face detector's two networks, on one core.

python scripts/train_detector.py data/ferplus.zip data/weights/yunet.onnx --out checkpoints
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from detector.examples import Faces, backgrounds, photographed
from detector.networks import Proposer, Refiner
from detector.sources import SCENE, TILE, Scenes, labelled_faces
from torch import Tensor, nn
from torch.nn import functional

from fer.prepare.builtin import PROPOSER_SIDE, REFINER_SIDE, BuiltinDetector
from fer.prepare.faces import Face, crop

ROUNDS = 5
HITS, MISSES, OTHERS = 128, 24, 104  # of each batch


class Student:
    """One network in training. It sees most of the non-faces that it got most wrong."""

    def __init__(self, network: nn.Module, steps: int, rate: float) -> None:
        self.network = network.to(memory_format=torch.channels_last)
        self.proposes = isinstance(network, Proposer)
        self.least_difficulty = 0.2 if self.proposes else 0.02
        self.steps = steps
        self.optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
        self.schedule = torch.optim.lr_scheduler.OneCycleLR(
            self.optimiser, rate, steps * ROUNDS, pct_start=0.05, anneal_strategy="linear"
        )
        self.difficulty = torch.empty(0)

    def train(self, faces: Faces, others: Tensor) -> list[float]:
        """Train for one round, and return the mean losses of finding and of placing."""
        unseen = torch.full((len(others) - len(self.difficulty),), 0.3)
        self.difficulty = torch.cat([self.difficulty, unseen])
        side = 2 * PROPOSER_SIDE if self.proposes else REFINER_SIDE
        is_face = (torch.arange(HITS + MISSES + OTHERS) < HITS).float()
        self.network.train()
        total = torch.zeros(2)
        for _ in range(self.steps):
            ladder = self.difficulty.cumsum(0)
            rows = torch.searchsorted(ladder, torch.rand(OTHERS) * ladder[-1])
            wrong = backgrounds(others[rows], side)
            behind = wrong[torch.randint(OTHERS, (HITS + MISSES,))].flip(1)
            hits, landmarks, boxes = faces.hits(behind[:HITS], 0 if self.proposes else 0.55)
            windows = photographed(torch.cat([hits, faces.misses(behind[HITS:]), wrong]))
            with torch.autocast("cpu", torch.bfloat16):
                grey = functional.avg_pool2d(windows, 2) if self.proposes else windows
                output = self.network(grey).flatten(1).float()
            finding = functional.binary_cross_entropy_with_logits(output[:, 0], is_face)
            target, weight = (boxes, 3) if self.proposes else (landmarks, 30)
            placing = functional.smooth_l1_loss(output[:HITS, 1:], target, beta=0.01)
            self.optimiser.zero_grad()
            (finding + weight * placing).backward()
            self.optimiser.step()
            self.schedule.step()
            self.difficulty[rows] = self.least_difficulty + output[-OTHERS:, 0].detach().sigmoid()
            total += torch.stack([finding, placing]).detach()
        return (total / self.steps).tolist()

    def export(self, path: Path) -> Path:
        free = {2: "height", 3: "width"} if self.proposes else {0: "faces"}
        example = (torch.zeros(1 if self.proposes else 2, 1, REFINER_SIDE, REFINER_SIDE),)
        torch.onnx.export(
            self.network.eval(),
            example,
            path,
            input_names=["grey"],
            dynamic_axes={"grey": free},
            opset_version=17,
            dynamo=False,
        )
        return path


def mistakes(detector: BuiltinDetector, scenes: Callable[[], np.ndarray], count: int) -> Tensor:
    """Return tiles of whatever the detector comes near to taking for a face."""
    tiles = []
    for _ in range(count):
        scene = scenes()
        for face in detector.search(cv2.cvtColor(scene, cv2.COLOR_GRAY2RGB), needed=(-5, -5)):
            tiles.append(crop(scene, face, TILE))
    return torch.from_numpy(np.array(tiles, np.uint8).reshape(-1, TILE, TILE))


def random_tiles(scenes: Callable[[], np.ndarray], count: int) -> Tensor:
    tiles = []
    for _ in range(count):
        scene = scenes()
        for x, y, side in np.random.uniform([30, 30, 3.2], [SCENE - 30, SCENE - 30, 5], (25, 3)):
            tiles.append(crop(scene, Face.around(x, y, np.exp(side)), TILE))
    return torch.from_numpy(np.array(tiles))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ferplus", type=Path, help="a zip file with the FER2013Train folder")
    parser.add_argument("yunet", type=Path, help="the YuNet ONNX file that labels the faces")
    parser.add_argument("--out", type=Path, required=True, help="the folder for both networks")
    parser.add_argument("--steps", type=int, default=2000, help="in each of the five rounds")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    np.random.seed(0)
    arguments.out.mkdir(parents=True, exist_ok=True)

    tiles, landmarks = labelled_faces(arguments.ferplus, arguments.yunet)
    faces, scenes = Faces(tiles, landmarks), Scenes(tiles, np.random.default_rng(0))
    others = random_tiles(scenes, arguments.steps)
    students = {
        "proposer": Student(Proposer(), arguments.steps, 1e-2),
        "refiner": Student(Refiner(), arguments.steps, 5e-3),
    }
    for round_ in range(1, ROUNDS + 1):
        print(f"round {round_}: {len(tiles)} faces, {len(others)} non-faces")
        paths = []
        for name, student in students.items():
            finding, placing = student.train(faces, others)
            paths.append(student.export(arguments.out / f"face-{name}.onnx"))
            print(f"  {name}: {finding=:.4f} {placing=:.4f} {time.process_time():.0f} s")
        if round_ < ROUNDS:
            found = mistakes(BuiltinDetector(*paths), scenes, arguments.steps // 2)
            others = torch.cat([others, found])


if __name__ == "__main__":
    main()
