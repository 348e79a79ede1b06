"""The tables that only the page shows: outputs, subjects, inner searches and the audit."""

import json

from fer.core.run import MethodInfo, Run
from fer.reporting.groups import Group
from fer.reporting.table import METHOD, Column, Table, cells
from fer.reporting.targets import presentation

_PROBLEMS = {
    "Missing or unreadable samples": ("unusable",),
    "Samples without a face": ("no-face",),
    "Corrected annotations": ("corrected",),
    "Estimated apexes": ("estimated-apex",),
    "Duplicate images": ("duplicate",),
    "Other notes": ("incomplete", "note"),
}


def per_output(group: Group) -> Table:
    shown = presentation(group)

    def text(metric: str, value: float) -> str:
        return f"{round(value, 1):,g}" if metric == "support" else f"{value:z.3f}"

    blocks = [
        [
            cells(entry.label * (at == 0), name)
            + cells(*(text(m, entry.answers.per_output[m][at]) for m in shown.output_headings))
            for at, name in enumerate(group.target.names)
        ]
        for entry in group.entries
    ]
    numbers = [Column(name, align="right") for name in shown.output_headings.values()]
    columns = [METHOD, Column(shown.output.capitalize()), *numbers]
    return Table(f"Scores of each {shown.output}", columns, blocks)


def per_subject(group: Group) -> Table:
    metric = presentation(group).subject_metric
    scores = group.by_subject(metric)
    rows = [cells(name, *(f"{v:z.3f}" for v in row)) for name, *row in scores.itertuples()]
    title = f"{group.target.headings[metric]} on each subject"
    return Table(title, [Column("Subject"), *map(Column, scores)], [rows])


def choices(group: Group) -> Table:
    """Return what each inner search chose, the commonest value first."""

    def values(folds: dict[str, int]) -> str:
        return ", ".join(f"{v} ({folds[v]})" for v in sorted(folds, key=lambda v: -folds[v]))

    blocks = [
        [
            cells(entry.name * (at == 0), key, values(folds))
            for at, (key, folds) in enumerate(entry.info.chosen.items())
        ]
        for entry in group.entries
        if entry.info.chosen
    ]
    columns = [METHOD, Column("Setting"), Column("Values chosen (in how many folds)")]
    return Table("Each method's choices", columns, blocks)


def audit_facts(run: Run) -> dict[str, str]:
    info = run.info
    folds = sum(fold.seed == info.folds[0].seed for fold in info.folds)
    return {
        "Dataset": info.dataset + " (synthetic)" * info.synthetic,
        "Protocol": info.protocol,
        "Input": info.input,
        "Outputs": ", ".join(info.target.names),
        "Split": info.split + f"; folds: {folds}" * bool(folds),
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

    def described(method: MethodInfo) -> str:
        settings = method.flat_settings
        if len(views := list(dict.fromkeys(recipe.name for recipe in method.recipes))) > 1:
            settings = settings | {"views": views, "clip": None, "source": None}
        given = (f"{key}={plain(v)}" for key, v in settings.items() if v not in (None, "", {}))
        return ", ".join(given)

    rows = [cells(name, described(method)) for name, method in run.info.methods.items()]
    return Table("Methods' settings", [METHOD, Column("Settings")], [rows])
