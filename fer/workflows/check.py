"""`fer check`: what a corpus holds, and every problem, before any training."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

from fer.core.errors import unknown
from fer.core.recipe import Recipe
from fer.core.samples import Input, Problem, Samples
from fer.core.targets import Classes, MultiLabel
from fer.datasets.catalog import SPOTTING, choose_protocol, read, read_long_videos
from fer.evaluation.duplicates import find_duplicates, same_image_groups
from fer.methods.inputs import RECIPE_KEYS
from fer.prepare.corpus import prepare_corpus


@dataclass(frozen=True)
class Check:
    """The samples that the protocol selects and whose files exist. For spotting, the events.

    Attributes:
        by_subject: Counts by subject and class; empty where subjects are unknown.
        totals: The samples of each subject. One sample may have several action units, or none.
    """

    title: str
    classes: dict[str, int]
    by_subject: dict[str, Counter[str]]
    problems: list[Problem]
    totals: Counter[str]

    @property
    def samples(self) -> int:
        return self.totals.total()

    def as_json(self) -> dict[str, Any]:
        return {
            "samples": self.samples,
            "subjects": len(self.by_subject),
            "classes": self.classes,
            "problems": [str(problem) for problem in self.problems],
        }


def check(
    dataset: str,
    *roots: Path | str,
    protocol: str | None = None,
    input: Input | None = None,
    target: str | None = None,
    subject: str | None = None,
    settings: Mapping[str, Any] | None = None,
    quick: bool = False,
) -> Check:
    """Read a corpus and, unless `quick`, prepare it, which a later run then finds in the cache.

    Args:
        target, subject: As `fer.evaluate` takes them.
        settings: Preparation settings, such as `detector`, and `action_units`.
    """
    paths = [Path(root) for root in roots]
    if choose_protocol(dataset, protocol) == SPOTTING:
        return _long_videos(dataset, paths, subject)
    settings = dict(settings or {})
    units = settings.pop("action_units", None)
    for key in settings.keys() - RECIPE_KEYS:
        raise unknown("setting", key, RECIPE_KEYS)
    samples = read(
        dataset, paths, protocol, input, target=target, action_units=units, subject=subject
    )
    view = "apex" if samples.kind == "still" else "flow"
    recipe = Recipe.parse({"clip": view, **settings, "input": samples.input})
    problems = list(samples.problems)
    if not quick and len(samples):
        corpus = prepare_corpus(samples, [recipe])
        groups = same_image_groups(corpus)
        problems = corpus.problems + find_duplicates(samples, groups, corpus.usable)
    one_corpus = len({sample.dataset for sample in samples}) == 1
    by_subject: dict[str, Counter[str]] = {}
    totals = Counter[str]()
    for sample, shown in zip(samples, _shown(samples), strict=True):
        name = sample.subject if one_corpus else sample.person
        by_subject.setdefault(name, Counter()).update(shown)
        totals[name] += 1
    counts = sum(by_subject.values(), Counter[str]())
    by_subject = by_subject if samples.has_subjects else {}
    title = f"{samples.name} ({samples.protocol})" + ", synthetic" * samples.synthetic
    classes = {name: counts[name] for name in samples.classes}
    problems += _awkward(samples, classes, by_subject)
    return Check(title, classes, by_subject, problems, totals)


def _shown(samples: Samples) -> Iterator[Sequence[str]]:
    """Yield the outputs that each sample is an example of: its class, its units or every number."""
    for sample, labels in zip(samples, samples.labels, strict=True):
        if isinstance(samples.target, MultiLabel):
            yield list(compress(samples.classes, labels))
        else:
            yield [sample.label] if isinstance(samples.target, Classes) else samples.classes


def _awkward(
    samples: Samples, classes: dict[str, int], by_subject: dict[str, Counter[str]]
) -> list[Problem]:
    notes = []
    if isinstance(samples.target, Classes) and sum(count > 0 for count in classes.values()) < 2:
        notes.append("there is only one class, and a classifier needs two")
    if len(by_subject) == 1:
        notes.append("there is only one subject, so no split by subject is possible")
    for name in samples.classes if len(by_subject) > 1 else ():
        if len(owners := [subject for subject, row in by_subject.items() if row[name]]) == 1:
            notes.append(f"only subject {owners[0]} has the class '{name}', so it can't be learned")
    return [Problem("note", note) for note in notes]


def _long_videos(dataset: str, roots: list[Path], subject: str | None) -> Check:
    corpus = read_long_videos(dataset, roots, subject=subject)
    by_subject: dict[str, Counter[str]] = {}
    for video in corpus.videos:
        by_subject.setdefault(video.subject, Counter()).update(e.kind for e in video.events)
    kinds = {kind: sum(row[kind] for row in by_subject.values()) for kind in ("micro", "macro")}
    title = f"{corpus.name} (events in {len(corpus.videos)} videos)"
    totals = Counter({name: row.total() for name, row in by_subject.items()})
    return Check(title, kinds, by_subject, list(corpus.problems), totals)
