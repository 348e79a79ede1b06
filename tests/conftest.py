import os
from itertools import product
from pathlib import Path

import pytest

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["FER_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real development data; tests that ask for it skip without one."""
    folder = os.environ.get("FER_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("FER_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def cli(capsys):
    """Run a `fer` command in this process; return its status, output and error text."""
    from fer.cli.main import main

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def make_table():
    """Return a function that writes small "faces": noise, with a bright patch placed by class."""
    import numpy as np
    from PIL import Image

    def write(folder, subjects=4, classes=("happy", "neutral", "sad"), takes=2, seed=0):
        random = np.random.default_rng(seed)
        folder.mkdir(parents=True, exist_ok=True)
        lines = ["path,label,subject"]
        for subject, (position, label), take in product(
            range(subjects), enumerate(classes), range(takes)
        ):
            pixels = random.integers(40, 120, (48, 48, 3), np.uint8)
            pixels[6 + 14 * position : 14 + 14 * position, 14:34] += 130
            Image.fromarray(pixels).save(folder / (name := f"{subject}-{label}-{take}.png"))
            lines.append(f"{name},{label},{subject:03}")
        (folder / "samples.csv").write_text("\n".join(lines) + "\n")
        return folder / "samples.csv"

    return write


@pytest.fixture
def face_table(make_table, tmp_path, monkeypatch):
    """A table of 4 subjects and 3 classes, with a scratch folder as the working folder."""
    monkeypatch.chdir(tmp_path)
    return make_table(tmp_path / "corpus")


@pytest.fixture(scope="session")
def random_alexnet(tmp_path_factory):
    """A file of seeded random weights under torchvision's key names."""
    import torch
    from safetensors.torch import save_file

    from fer.models.alexnet import AlexNet

    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("weights") / "alexnet.safetensors"
    save_file(AlexNet().state_dict(), path)
    return str(path)
