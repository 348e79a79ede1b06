"""Spotting: the counts of each kind of event, and spot-then-recognise."""

from collections.abc import Iterator, Mapping

import numpy as np

from fer.core.targets import Intervals
from fer.reporting.entries import Entry
from fer.reporting.groups import Group
from fer.reporting.table import METHOD, Cell, Column, Row, Table, cells
from fer.reporting.targets.base import Presentation

_HEADINGS = {
    "true": "True",
    "predicted": "Spotted",
    "hits": "Hits",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
}
_RECOGNITION = {"f1": "Spotting F1", "recognition_f1": "Recognition F1", "strs": "STRS"}
_EVENTS = Column("Events")


def _by_kind(entry: Entry) -> dict[str, Mapping[str, np.ndarray]]:
    """Return the metrics of each kind of event, and of both."""
    each, names = entry.answers.per_output, entry.answers.target.names
    kinds = {kind: {m: values[at] for m, values in each.items()} for at, kind in enumerate(names)}
    return {**kinds, "both": entry.per_seed}


def _number(metric: str, values: np.ndarray) -> str:
    """Four digits, as papers on spotting print them. A count is a mean over seeds."""
    mean = float(values.mean())
    return f"{round(mean, 1):,.12g}" if metric in Intervals.counts else f"{mean:.4f}"


def _tables(group: Group) -> Iterator[Table]:
    target = group.target
    assert isinstance(target, Intervals)

    def counts(entry: Entry) -> list[Row]:
        kinds = _by_kind(entry) | {"any kind": target.any_kind(entry.answers.total)}
        return [
            cells(entry.label, kind, *(_number(m, scores[m]) for m in _HEADINGS))
            for kind, scores in kinds.items()
        ]

    yield Table(
        f"{group.title}; each kind of event",
        [METHOD, _EVENTS, *(Column(name, align="right") for name in _HEADINGS.values())],
        [counts(entry) for entry in group.entries],
        [
            "A hit overlaps a true event of its kind by half or more (IoU), pooled over videos. "
            "'Both' sums micro and macro; 'any kind' lets the kinds differ."
        ],
        group.caveats,
    )
    if recognising := [e for e in group.entries if target.emotions and _names_emotions(e)]:
        yield Table(
            f"{group.title}; spot-then-recognise",
            [METHOD, _EVENTS, *map(Column, _RECOGNITION.values())],
            [_recognition(group, entry) for entry in recognising],
            [
                "Recognition F1 is the harmonic mean of macro precision and macro recall over the "
                "hits whose true emotion is known. STRS is its product with the spotting F1."
            ],
            group.caveats,
        )


def _names_emotions(entry: Entry) -> bool:
    events = entry.run.predictions
    return bool((events.loc[events["method"] == entry.method, "predicted"] != "").any())


def _recognition(group: Group, entry: Entry) -> list[Row]:
    rows = [
        cells(entry.label, kind, *(_number(m, scores[m]) for m in _RECOGNITION))
        for kind, scores in _by_kind(entry).items()
        if scores["true"].any() or kind == "both"
    ]
    if bounds := group.interval("strs", entry):
        rows[-1][-1] = Cell(rows[-1][-1].text, "[{:.3f}, {:.3f}]".format(*bounds))
    return rows


PRESENTATION = Presentation(
    sample="video",
    output="kind of event",
    outputs="kinds of event",
    output_headings={metric: _HEADINGS[metric] for metric in Intervals.headings},
    corpus_metrics=tuple(Intervals.headings),
    subject_metric="f1",
    tables=_tables,
    figures=lambda _: (),
    reviewing=None,
)
