"""Trained models of each kind must give the scores of `fer evaluate`, in torch and in ONNX."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fer
from fer.workflows.export import read_comparison

SMALL = {"size": 32, "epochs": 2}
DCT = {"extends": "dct-softmax", **SMALL}
NETWORK = {"extends": "timm-softmax", "backbone": "test_resnet", "weights": "none", **SMALL}
NETWORK |= {"resolution": 32, "freeze": "none"}
STILLS = {
    "units": ("action-units", DCT),
    "numbers": ("valence,arousal", {"features": "dct", "classifier": "svm", "size": 32}),
    "depth": ("label", DCT | {"views": ["apex", "depth"]}),
    "subject": ("label", NETWORK | {"baseline": "subject"}),
    "reference": ("label", DCT | {"baseline": "reference"}),
    "ensemble": (
        "label",
        {
            "members": {"a": DCT | {"baseline": "subject"}, "b": DCT | {"size": 48}},
            "weighting": "equal",
        },
    ),
}


def write_stills(make_table, folder, seed):
    path = make_table(folder, seed=seed)
    table = pd.read_csv(path, dtype=str)
    table["subject"] += f"-{seed}"
    table["action_units"] = table["label"].map({"happy": "6+12", "neutral": "1", "sad": "1+4"})
    table["valence"] = table["label"].map({"happy": 70, "neutral": 0, "sad": -60})
    table["arousal"] = np.linspace(0, 1, len(table))
    table["path depth"] = np.roll(table["path"], 1)
    table["path reference"] = table["path"].str[0] + "-neutral-0.png"
    table.sample(frac=1, random_state=0).to_csv(path, index=False)
    return path


def write_clips(folder, seed):
    random, rows = np.random.default_rng(seed), []
    for subject, way in np.ndindex(3, 2):
        (clip := folder / f"{subject}-{way}").mkdir(parents=True)
        pixels = np.asarray(
            Image.fromarray(random.integers(0, 256, (8, 8, 3), np.uint8)).resize((64, 64))
        )
        for index in range(5):
            moved = pixels.copy()
            moved[40:] = np.roll(pixels[40:], index * (2 * way - 1), 1)
            Image.fromarray(moved).save(clip / f"{index}.png")
        rows.append((clip.name, "ab"[way], f"{seed}-{subject}", 0, 3, 4))
    columns = ["path", "label", "subject", "onset", "apex", "offset"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "samples.csv", index=False)
    return folder / "samples.csv"


def assert_all_agree(train, test, target, method):
    options = {"input": "faces", "target": target}
    model = fer.train(
        "table",
        train,
        out="m.safetensors",
        method=method,
        validation=0.34,
        allow_training_data=True,
        **options,
    )
    run = fer.evaluate("table", test, model=model, **options)
    exported = fer.export(model, check=("table", test), input="faces", allow_training_data=True)
    tables = [
        fer.predict(test, path, input="faces", embeddings=embeddings)
        for path in (model, exported)
        for embeddings in (False, True)
    ]
    columns = [name for name in tables[0] if name.startswith(("score_", "predicted_"))]
    expected = run.predictions.set_index("sample").loc[tables[0]["file"], columns].to_numpy(float)
    for table in tables:
        assert np.allclose(table[columns].to_numpy(float), expected, atol=2e-3, rtol=1e-3)
    assert np.allclose(*(np.stack(table["embedding"]) for table in tables[1::2]), atol=1e-2)
    (metrics,) = run.metrics.values()
    checked = read_comparison(exported)
    assert checked.after.score == pytest.approx(metrics[checked.metric.lower()], abs=1e-3)


@pytest.mark.parametrize("name", STILLS)
def test_stills(name, make_table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = [write_stills(make_table, tmp_path / f"corpus{seed}", seed) for seed in (0, 1)]
    assert_all_agree(*tables, *STILLS[name])


@pytest.mark.parametrize(
    "method",
    [
        DCT | {"views": ["onset", "difference"]},
        NETWORK | {"clip": "sequence", "frames": 3, "temporal": "gru"},
    ],
    ids=["views", "sequence"],
)
def test_clips(method, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_all_agree(
        *(write_clips(tmp_path / f"corpus{seed}", seed) for seed in (0, 1)), "label", method
    )
