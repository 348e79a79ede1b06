"""The table and the page of a spotting evaluation."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fer.core.files import write_text
from fer.core.intervals import LongVideos
from fer.reporting.page import templates
from fer.reporting.table import Column, Table, cells

Metrics = Mapping[str, Mapping[str, Any]]


def spotting_table(corpus: LongVideos, metrics: Metrics) -> Table:
    """Return a block for each method, with a row for each kind of event."""
    blocks = []
    for method, scores in metrics.items():
        groups = {kind: scores[kind] for kind in ("micro", "macro")}
        groups |= {"both": scores, "any kind": scores["any_kind"]}
        blocks.append([
            cells(method, name, *(group[key] for key in ("true", "predicted", "hits")))
            + cells(*(f"{group[key]:.3f}" for key in ("precision", "recall", "f1")))
            for name, group in groups.items()
        ])  # fmt: skip
    numbers = ("True", "Spotted", "Hits", "Precision", "Recall", "F1")
    fixed = [method for method, scores in metrics.items() if scores["threshold_fixed"]]
    missing = sum(problem.kind == "unusable" for problem in corpus.problems)
    caveats = {
        "Synthetic or semi-synthetic: the scores say little about real video.": corpus.synthetic,
        f"{missing} videos can't be read, and are left out with their events.": missing,
        f"The threshold was given, not chosen on other subjects, for: {', '.join(fixed)}.": fixed,
    }
    subjects = len({video.subject for video in corpus.videos} - {""})
    return Table(
        f"{corpus.name}, spotting: {len(corpus.videos)} videos, {subjects} subjects",
        [Column("Method"), Column("Events"), *(Column(name, align="right") for name in numbers)],
        blocks,
        notes=[
            "A hit overlaps a true event of its kind by half or more (IoU), pooled over videos. "
            "'Both' sums micro and macro; 'any kind' lets the kinds differ."
        ],
        caveats=[text for text, applies in caveats.items() if applies],
    )


def write_spotting_report(corpus: LongVideos, metrics: Metrics, config: str, path: Path) -> None:
    """Write one self-contained page: the scores, each subject's thresholds, and the problems."""
    by_method = [scores["thresholds"] for scores in metrics.values()]
    rows = [cells(name, *(f"{each[name]:.3f}" for each in by_method)) for name in by_method[0]]
    columns = [Column("Held-out subject"), *(Column(name, align="right") for name in metrics)]
    tables = [spotting_table(corpus, metrics), Table("Thresholds", columns, [rows])]
    page = templates().get_template("spotting.html")
    write_text(path, page.render(corpus=corpus, tables=tables, config=config))
