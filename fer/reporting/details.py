"""The tables that only the page shows: tests, classes, subjects and the audit."""

import json
from collections.abc import Iterable

from fer.core.run import Run
from fer.evaluation.metrics import class_scores
from fer.evaluation.statistics import Difference
from fer.reporting.groups import LEFT_OUT, METRIC_NAMES, RANKED_BY, Group
from fer.reporting.summary import METHOD
from fer.reporting.table import Cell, Column, Table, cells

_PROBLEMS = {
    "Samples left out": LEFT_OUT,
    "Corrected annotations": ("corrected",),
    "Estimated apexes": ("estimated-apex",),
    "Duplicate images": ("duplicate",),
    "Other notes": ("note",),
}


def paired_tests(title: str, group: Group, tests: Iterable[Difference]) -> Table:
    rows = [
        [
            *cells(group.entries[test.first].name, group.entries[test.second].name),
            Cell(f"{test.difference:+.3f}"),
            Cell(f"{test.p:.3f}" if test.p >= 0.001 else "< 0.001"),
            Cell("better" if test.significant else "within noise", strong=test.significant),
        ]
        for test in tests
    ]
    numbers = [Column(name, align="right") for name in (f"{METRIC_NAMES[RANKED_BY]} lead", "p")]
    return Table(title, [METHOD, Column("Against"), *numbers, Column("Finding")], [rows])


def per_class(group: Group) -> Table:
    blocks = []
    for entry in group.entries:
        means = {name: values.mean(0) for name, values in class_scores(entry.counts).items()}
        blocks.append(
            [
                cells(entry.name * (at == 0), name, f"{round(means['support'][at], 1):,g}")
                + cells(*(f"{means[score][at]:.3f}" for score in ("precision", "recall", "f1")))
                for at, name in enumerate(group.info.classes)
            ]
        )
    numbers = [Column(name, align="right") for name in ("Samples", "Precision", "Recall", "F1")]
    return Table(
        "Precision, recall and F1 of each class", [METHOD, Column("Class"), *numbers], blocks
    )


def per_subject(group: Group) -> Table:
    accuracy = group.subject_accuracy
    rows = [cells(name, *(f"{v:.3f}" for v in row)) for name, *row in accuracy.itertuples()]
    return Table("Accuracy on each subject", [Column("Subject"), *map(Column, accuracy)], [rows])


def audit_facts(run: Run) -> dict[str, str]:
    info = run.info
    folds = sum(fold.seed == info.folds[0].seed for fold in info.folds)
    return {
        "Dataset": info.dataset + " (synthetic)" * info.synthetic,
        "Protocol": info.protocol,
        "Input": info.input,
        "Classes": ", ".join(info.classes),
        "Split": f"{info.split}; folds: {folds}",
        "Seeds": ", ".join(map(str, info.seeds)),
        "Device": info.device,
        "Fingerprint": info.samples_key,
        "Versions": ", ".join(f"{name} {version}" for name, version in info.versions.items()),
    }


def audit_tables(run: Run) -> list[Table]:
    problems = [
        Table(
            title,
            [Column("Sample"), Column("What was found")],
            [[cells(p.sample, p.message) for p in run.info.problems if p.kind in kinds]],
        )
        for title, kinds in _PROBLEMS.items()
    ]
    return [*problems, _folds(run), _settings(run)]


def _folds(run: Run) -> Table:
    seeds_of: dict[tuple[object, ...], list[str]] = {}
    for fold in run.info.folds:  # under most splits every seed has the same folds
        sizes = (fold.train_samples, fold.test_samples, fold.train_subjects)
        key = (fold.name, *sizes, ", ".join(fold.test_subjects))
        seeds_of.setdefault(key, []).append(str(fold.seed))
    rows = [cells(name, ", ".join(seeds), *rest) for (name, *rest), seeds in seeds_of.items()]
    numbers = ("Training samples", "Test samples", "Training subjects")
    columns = [Column("Fold"), Column("Seeds"), *(Column(n, align="right") for n in numbers)]
    return Table("Folds", [*columns, Column("Test subjects")], [rows])


def _settings(run: Run) -> Table:
    def plain(value: object) -> str:
        return (
            value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
        )

    rows = [
        cells(
            name,
            ", ".join(f"{key}={plain(value)}" for key, value in method.settings.items()),
            ", ".join(
                f"{key}={value} ({folds})"
                for key, values in method.chosen.items()
                for value, folds in values.items()
            ),
        )
        for name, method in run.info.methods.items()
    ]
    columns = [METHOD, Column("Settings"), Column("Chosen inside folds (how often)")]
    return Table("Methods' settings", columns, [rows])
