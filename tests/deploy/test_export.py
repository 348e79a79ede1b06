"""Export of made-up modules, which covers each kind of input without any training."""

import json
import tomllib
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

import fer
from fer.core.targets import Continuous, MultiLabel
from fer.deploy.export import check_against, examples, save, trace
from fer.deploy.onnx_model import OnnxModel
from fer.deploy.precision import to_float16, to_int8


class Streams(nn.Module):
    def __init__(self, info, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.info = info
        layers = (nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.AdaptiveAvgPool2d(1))
        self.body = nn.Sequential(*layers, nn.Flatten())
        self.head = nn.Linear(8 * len(info.preparation), 3)

    def features(self, rows):
        planes = (rows[recipe].view(-1, *recipe.shape[-3:]) for recipe in self.info.preparation)
        found = [self.body(one.movedim(-1, 1).float() / 64) for one in planes]
        count = rows[self.info.preparation[0]].shape[0]
        return torch.cat([one.view(count, -1, 8).mean(1) for one in found], 1)

    def forward(self, rows, baseline):
        embedding = self.features(rows)
        if baseline:
            embedding = embedding - self.features(baseline).mean(0)
        links = {"softmax": lambda x: x.softmax(1), "sigmoid": torch.sigmoid}
        return links.get(self.info.target.link, lambda x: x)(self.head(embedding)), embedding


def test_one_input_keeps_its_name_and_one_output(describe, tmp_path):
    info, path = describe(), tmp_path / "m.onnx"
    graph = trace(module := Streams(info), info)
    save(graph, info, path, {}, embedding=False)
    assert check_against(path, module) < 1e-5
    crops = np.zeros((7, 90, 70, 3), np.uint8)
    (scores,) = onnxruntime.InferenceSession(path).run(None, {"faces": crops})
    assert scores.shape == (7, 3)
    with pytest.raises(fer.UserError, match="differs from PyTorch"):
        check_against(path, Streams(info, seed=1))

    rows, _ = examples(info, 4, 0)
    expected = module({key: torch.tensor(one) for key, one in rows.items()}, None)[1].detach()
    assert np.allclose(OnnxModel(path).embed(rows)[1], expected, atol=1e-5)
    save(graph, info, path, {}, embedding=True)
    assert onnxruntime.InferenceSession(path).run(None, {"faces": crops})[1].shape == (7, 8)
    assert np.allclose(OnnxModel(path).embed(rows)[1], expected, atol=1e-5)


@pytest.mark.parametrize(
    "target", [MultiLabel.of_units((4, 6, 12)), Continuous(names=tuple("rgb"))]
)
def test_several_inputs_and_a_baseline_in_each_precision(describe, tmp_path, target):
    recipes = [{}, {"size": 24}, {"clip": "flow"}, {"clip": "sequence", "frames": 2}]
    info = describe(
        *recipes, {"source": "depth"}, target=target, kind="clip", subject_baseline=True
    )
    graph, path = trace(module := Streams(info), info), tmp_path / "m.onnx"
    save(graph, info, path, {}, embedding=False)
    assert check_against(path, module) < 1e-5
    exact, names = OnnxModel(path), ["apex", "apex_2", "flow", "sequence", "depth"]
    assert json.loads(exact.metadata["inputs"]) == names + [f"baseline_{name}" for name in names]
    inputs = examples(info, 6, 2)
    for reduced in (to_float16(graph), to_int8(graph, [exact.feed(*examples(info, 32, 8))])):
        save(reduced, info, path, {}, embedding=False)
        scores, embeddings = OnnxModel(path).embed(*inputs)
        assert 1e-6 < np.abs(scores - exact.scores(*inputs)).max() < 0.02
        assert (embeddings.shape, embeddings.dtype) == ((6, 40), np.float32)


def test_the_install_for_prediction_is_part_of_the_whole():
    root = Path(__file__).parents[2]
    whole = tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]
    lines = (root / "requirements-predict.txt").read_text().splitlines()
    assert {line for line in lines if not line.startswith("#")} < set(whole)
