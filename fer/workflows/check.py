"""`fer check`: what a corpus holds, and every problem, before any training."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fer.core.errors import unknown
from fer.core.recipe import Recipe
from fer.core.samples import Input, Problem, Samples
from fer.datasets.catalog import SPOTTING, choose_protocol, read, read_long_videos
from fer.evaluation.duplicates import find_duplicates, same_image_groups
from fer.methods.inputs import RECIPE_KEYS
from fer.prepare.corpus import prepare_corpus


@dataclass(frozen=True)
class Check:
    """The samples that the protocol selects and whose files exist. For spotting, the events.

    Attributes:
        by_subject: Counts by subject and class; empty where subjects are unknown.
    """

    title: str
    classes: dict[str, int]
    by_subject: dict[str, Counter[str]]
    problems: list[Problem]

    @property
    def samples(self) -> int:
        return sum(self.classes.values())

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
    settings: Mapping[str, Any] | None = None,
    quick: bool = False,
) -> Check:
    """Read a corpus and, unless `quick`, prepare it, which a later run then finds in the cache.

    Args:
        settings: Preparation settings, such as `detector`.
    """
    paths = [Path(root) for root in roots]
    if choose_protocol(dataset, protocol) == SPOTTING:
        return _long_videos(dataset, paths)
    for key in (settings or {}).keys() - RECIPE_KEYS:
        raise unknown("setting", key, RECIPE_KEYS)
    samples = read(dataset, paths, protocol, input)
    view = "apex" if samples.kind == "still" else "flow"
    recipe = Recipe.parse({"clip": view, **(settings or {}), "input": samples.input})
    problems = list(samples.problems)
    if not quick and len(samples):
        corpus = prepare_corpus(samples, [recipe])
        groups = same_image_groups(corpus)
        problems = corpus.problems + find_duplicates(samples, groups, corpus.usable)
    one_corpus = len({sample.dataset for sample in samples}) == 1
    by_subject: dict[str, Counter[str]] = {}
    for sample in samples if samples.has_subjects else ():
        name = sample.subject if one_corpus else sample.person
        by_subject.setdefault(name, Counter())[sample.label] += 1
    counts = Counter(sample.label for sample in samples)
    title = f"{samples.name} ({samples.protocol})" + ", synthetic" * samples.synthetic
    classes = {name: counts[name] for name in samples.classes}
    return Check(title, classes, by_subject, problems + _awkward(samples, classes, by_subject))


def _awkward(
    samples: Samples, classes: dict[str, int], by_subject: dict[str, Counter[str]]
) -> list[Problem]:
    notes = []
    if sum(count > 0 for count in classes.values()) < 2:
        notes.append("there is only one class, and a classifier needs two")
    if len(by_subject) == 1:
        notes.append("there is only one subject, so no split by subject is possible")
    for name in samples.classes if len(by_subject) > 1 else ():
        if len(owners := [subject for subject, row in by_subject.items() if row[name]]) == 1:
            notes.append(f"only subject {owners[0]} has the class '{name}', so it can't be learned")
    return [Problem("note", note) for note in notes]


def _long_videos(dataset: str, roots: list[Path]) -> Check:
    corpus = read_long_videos(dataset, roots)
    by_subject: dict[str, Counter[str]] = {}
    for video in corpus.videos:
        by_subject.setdefault(video.subject, Counter()).update(e.kind for e in video.events)
    kinds = {kind: sum(row[kind] for row in by_subject.values()) for kind in ("micro", "macro")}
    title = f"{corpus.name} (events in {len(corpus.videos)} videos)"
    return Check(title, kinds, by_subject, list(corpus.problems))
