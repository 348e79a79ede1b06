from urllib.error import URLError

import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from fer.models.alexnet import AlexNet
from fer.models.weights import published_weights
from fer.synthetic.corpora import write_rafd, write_smic
from fer.workflows import stages


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(*_, **__):
        raise URLError("no network")

    published_weights.cache_clear()
    monkeypatch.setattr(torch.hub, "load_state_dict_from_url", refuse)


@pytest.fixture
def panels(monkeypatch):
    drawn, draw = {}, stages._draw_panel

    def record(axes, panel):
        drawn[panel.title] = panel.picture
        draw(axes, panel)

    monkeypatch.setattr(stages, "_draw_panel", record)
    return drawn


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    return min(write_rafd(tmp_path_factory.mktemp("rafd"), subjects=1, gazes=1).glob("*.jpg"))


def test_a_photo_gets_nine_stages_under_the_given_settings(cli, photo, panels, tmp_path):
    weights, out = tmp_path / "alexnet.safetensors", tmp_path / "stages.png"
    save_file(AlexNet(1).state_dict(), weights)
    settings = ("--set", f"weights={weights}", "--set", "wavelet=haar")
    assert cli("stages", photo, "--out", out, *settings) == (0, f"{out}\n", "")
    assert len(panels) == 9 and "Wavelet bands: haar" in panels
    assert not any(isinstance(picture, str) for picture in panels.values())
    with Image.open(out) as picture:
        assert picture.format == "PNG" and min(picture.size) > 1000


def test_a_clip_adds_motion_and_missing_weights_are_explained(cli, panels, tmp_path):
    clip = next(write_smic(tmp_path / "smic", subjects=1, frames=6).rglob("s1_po_01"))
    status, _, errors = cli("stages", clip, "--out", tmp_path / "stages.png")
    assert status == 0 and len(panels) == 12 and "Optical strain" in panels
    assert "--set weights=FILE" in errors and "--set weights=FILE" in panels["AlexNet conv1 maps"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--out", "taken.png"), "already exists"),
        (("--out", "stages.txt"), "names no picture format"),
        (("--out", "new.png", "--set", "radus=1"), "Did you mean 'radius'"),
        (("--out", "new.png", "--set", "weights=lost.pth"), "no such weights file"),
    ],
)
def test_mistakes_are_named_and_write_nothing(flags, message, cli, photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.png").write_bytes(b"mine")
    status, _, errors = cli("stages", photo, *flags)
    assert status == 2 and message in errors
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"]
