"""The report and the review of a large experiment."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.harness import Bench, Comparison
from fer.core.run import FoldInfo, MethodInfo, Run, RunInfo
from fer.core.targets import Classes
from fer.evaluation.metrics import summarise

SEEDS, SUBJECTS, CLASSES = 5, 67, 8


def random_run(folder: Path, methods: int, samples: int) -> Run:
    """Return a LOSO run of made-up predictions in which every method has a training curve."""
    random, classes = np.random.default_rng(0), [f"class-{at}" for at in range(CLASSES)]
    names = [f"method-{at}" for at in range(methods)]
    method, seed, sample = np.indices((methods, SEEDS, samples)).reshape(3, -1)
    label, subjects = sample % CLASSES, [f"{at:02}" for at in range(SUBJECTS)]
    subject = np.take(subjects, sample * SUBJECTS // samples)
    scores = random.random((len(sample), CLASSES))
    scores[np.arange(len(sample)), label] += 0.3 + 0.5 * method / methods
    scores = (scores / scores.sum(1, keepdims=True)).round(6)
    predictions = pd.DataFrame(
        {
            "method": np.take(names, method),
            "seed": seed,
            "fold": subject,
            "sample": np.take([f"image-{at}.jpg" for at in range(samples)], sample),
            "dataset": "random",
            "subject": subject,
            "label": np.take(classes, label),
            "predicted": np.take(classes, scores.argmax(1)),
        }
        | {f"score_{name}": column for name, column in zip(classes, scores.T, strict=True)}
    )
    loss = (2 / np.arange(1, 201) ** 0.3 + 0.03 * random.random((SEEDS, 200))).tolist()
    folds = [
        FoldInfo(
            seed=at,
            name=name,
            train_samples=samples - samples // SUBJECTS,
            test_samples=samples // SUBJECTS,
            train_subjects=SUBJECTS - 1,
            test_subjects=[name],
        )
        for at in range(SEEDS)
        for name in subjects
    ]
    info = RunInfo(
        dataset="random",
        protocol="",
        split="loso",
        input="faces",
        shares_subjects=False,
        synthetic=True,
        target=Classes(names=tuple(classes)),
        samples=samples,
        subjects=SUBJECTS,
        samples_key="random",
        seeds=list(range(SEEDS)),
        device="cpu",
        command="",
        versions={},
        folds=folds,
        methods=dict.fromkeys(
            names, MethodInfo(settings={}, seconds=0, ms_per_sample=0, loss=loss)
        ),
        problems=[],
    )
    return Run(folder, info, predictions, summarise(predictions, info.target))


def large_report(bench: Bench) -> Comparison:
    methods, samples = 50, round(8040 * bench.scale)
    run, page = random_run(bench.scratch / "run", methods, samples), bench.scratch / "report.html"
    run.save()
    folder, expected = run.folder, {name: values["uf1"] for name, values in run.metrics.items()}

    def ours() -> dict[str, float]:
        from fer.workflows.report import report

        (group,) = report(folder, out=page, overwrite=True)
        return {entry.name: entry.mean("uf1") for entry in group.entries}

    def check(reported: dict[str, float], _: None) -> str:
        assert all(np.isclose(reported[name], value) for name, value in expected.items())
        return f"scores equal metrics.json; {len(list(bench.scratch.glob('*/*.pdf')))} figures"

    work = f"`fer report`, {methods} methods x {SEEDS} seeds x {samples:,} samples, with figures"
    return Comparison(work, ours, check)


def large_review(bench: Bench) -> Comparison:
    import fer

    count, table = round(10_000 * bench.scale), bench.scratch / "samples.csv"
    random, rows = np.random.default_rng(0), ["path,label,subject"]
    for at in range(count):
        Image.fromarray(random.integers(0, 256, (12, 12), np.uint8)).save(
            table.parent / f"{at}.png"
        )
        rows.append(f"{at}.png,class-{at % CLASSES},{at % SUBJECTS}")
    table.write_text("\n".join(rows))
    options: dict[str, Any] = {"input": "faces", "split": "kfold:2", "methods": ["pixels+knn"]}
    folder = fer.evaluate("table", table, out=bench.scratch / "run", **options).folder

    def ours() -> Path:
        return fer.review(folder, bench.scratch / "review.html", overwrite=True)

    def check(page: Path, _: None) -> str:
        assert page.read_text("utf-8").count("data:image/jpeg") == count
        return f"a picture for each; {page.stat().st_size / 1e6:.0f} MB"

    return Comparison(f"`fer review`, {count:,} cached synthetic stills", ours, check)


ROWS = {"report": large_report, "review": large_review}
