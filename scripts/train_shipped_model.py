"""Train the shipped model from its first stage on one core, calibrate it, and write its file.

python scripts/train_shipped_model.py data/ferplus.zip first-stage.safetensors --out MODEL

The same command carries on after a kill. Compiling the network needs a C++ compiler.
"""

import argparse
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from shipped_model.calibration import calibrate
from shipped_model.fitting import Stage, fit
from shipped_model.holdout import first_stage_validation, held_out
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from fer.core.method import Task
from fer.core.modelfile import ModelFile
from fer.core.samples import Samples
from fer.datasets.catalog import read
from fer.evaluation.splits import rows_of_part
from fer.methods.network import NetworkMethod
from fer.models.state import load_state, state_of
from fer.prepare.sources import source_digests
from fer.workflows.experiment import Experiment
from fer.workflows.setup import Setup, build_methods

NAME = "ferplus"
TEACHER = "mobilenetv3_large_100.ra_in1k"


@torch.no_grad()
def logits_of(network: nn.Module, faces: Tensor) -> Tensor:
    return torch.cat([network(batch.expand(-1, 3, -1, -1)) for batch in faces.split(32)])


def method_with(data: Path, samples: Samples, **settings: str) -> NetworkMethod:
    flags = {"roots": [data], "settings": {"standardise": True, **settings}}
    method = build_methods(Experiment.gather(NAME, flags), Task.of(samples, "cpu"))[NAME]
    assert isinstance(method, NetworkMethod)
    return method


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("first_stage", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--checkpoints", type=Path, default=Path("runs/shipped-model"))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    first_stage = ModelFile.open(arguments.first_stage)
    untrained_ids = first_stage_validation(first_stage)

    experiment = Experiment.gather(NAME, {"roots": [arguments.data]})
    samples = experiment.read_samples()
    method = method_with(arguments.data, samples)
    setup = Setup(experiment, samples, source_digests(samples), {NAME: method})
    rows = rows_of_part(samples, setup.corpus.usable, "train")
    (crops,) = setup.corpus.arrays.values()
    faces = torch.from_numpy(crops.data[rows][:, None, ..., 0]) / 255
    votes = torch.tensor([samples.rows[row].votes for row in rows])

    ids = [samples.rows[row].id for row in rows]
    with_majority = [one.id for one in read(NAME, [arguments.data], "majority", need_files=False)]
    held = held_out(faces, np.isin(ids, untrained_ids), np.isin(ids, with_majority))
    trained, labels = np.setdiff1d(np.arange(len(rows)), held), samples.labels[rows[held]]
    print(f"training on {len(trained)} images, with {len(held)} held out")

    def report(epoch: int, average: nn.Module) -> None:
        logits = logits_of(average, faces[held])
        accuracy = np.mean(logits.argmax(1).numpy() == labels)
        loss = cross_entropy(logits, votes[held])
        print(f"epoch {epoch}: accuracy {accuracy:.4f}, loss {loss:.4f}", flush=True)

    def train(network: nn.Module, stage: Stage) -> nn.Module:
        print(stage.checkpoint.stem)
        return fit(network, faces[trained], votes[trained], stage, report)

    (folder := arguments.checkpoints).mkdir(parents=True, exist_ok=True)
    small = method.architecture()
    load_state(small, first_stage.state)
    small = train(small, Stage(41, 2, 1.5e-3, folder / "second.pt"))
    large = method_with(arguments.data, samples, backbone=TEACHER).architecture()
    large = train(large, Stage(22, 1, 1e-3, folder / "teacher.pt"))
    network = train(deepcopy(small), Stage(44, 1, 1.5e-3, folder / "student.pt", (small, large)))

    logits = logits_of(network, faces[held]).double().numpy()
    calibration = calibrate(logits, labels, votes[trained].mean(0).numpy(), samples.target)
    state = state_of(network)
    state["head.output.bias"] += calibration.offsets - calibration.offsets.mean()
    measured = samples.target.measure(labels, logits + calibration.offsets)
    print(calibration, measured)
    file = setup.describe(
        NAME,
        method.config,
        rows,
        later_stages="scripts/train_shipped_model.py",
        logit_adjustment=calibration.strength,
        validation={"samples": len(held), **measured},
    )
    info = file.info.model_copy(update={"temperature": calibration.temperature})
    replace(file, info=info, state=state).save(arguments.out)


if __name__ == "__main__":
    main()
