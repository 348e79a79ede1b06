"""`fer check`: what a corpus holds, and every problem, before any training."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fer.core.errors import unknown
from fer.core.files import refuse_existing
from fer.core.recipe import Recipe
from fer.core.samples import Input, Problem, Samples
from fer.core.spreadsheets import write_csv
from fer.evaluation.duplicates import find_duplicates, same_image_groups
from fer.evaluation.splits import Scheme
from fer.methods.inputs import RECIPE_KEYS
from fer.prepare.corpus import prepare_corpus
from fer.workflows.experiment import Experiment


@dataclass(frozen=True)
class Check:
    """What `fer.check` found. For spotting, it counts events in place of samples.

    Attributes:
        title: The corpus and its protocol.
        samples: How many samples the protocol selects whose files exist.
        classes: How many samples have each class, action unit or number.
        by_subject: The same for each subject; empty where subjects are unknown.
        subject_sizes: How many samples each subject has.
        problems: Everything that is missing, was corrected or estimated, or is a duplicate.
    """

    title: str
    samples: int
    classes: dict[str, int]
    by_subject: dict[str, Counter[str]]
    subject_sizes: Mapping[str, int]
    problems: list[Problem]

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
    target: str | Sequence[str] | None = None,
    subject: str | None = None,
    settings: Mapping[str, Any] | None = None,
    quick: bool = False,
    split: str | None = None,
    seed: int | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
) -> Check:
    """Count a corpus's samples and find its problems.

    Unless `quick` is set, every sample is prepared, and a later run finds it in the cache.

    Args:
        dataset: A reader, such as `casme2` or `table`.
        roots: The corpus's folders, or a table.
        protocol: Which samples and classes. The default is the dataset's first.
        input: `photos` (find the face), `faces` (already cropped) or `flow` (ready maps).
        target: `label`, `action-units`, or the names of numeric columns.
        subject: The header of a table's subject column, or `none` if it has none.
        settings: Preparation settings, such as `detector`, and `action_units`.
        quick: Read the sheets and folders, and no image.
        split: The split whose folds are written.
        seed: Draws that split, if it is random.
        out: A CSV file to write, with each sample's id, label and fold, for other code to use.
            For spotting it has each event.
        overwrite: Replace that file if it exists.
    """
    flags = {
        key: value for key, value in locals().items() if key not in ("quick", "out", "overwrite")
    }
    experiment = Experiment.gather(None, flags)
    if out is not None:
        refuse_existing(Path(out), overwrite)
    if experiment.is_spotting:
        return _long_videos(experiment, split, out)
    for key in experiment.set.keys() - RECIPE_KEYS:
        raise unknown("setting", key, RECIPE_KEYS)
    samples = experiment.read_samples()
    scheme = Scheme.parse(split, samples) if split or out else None
    own = {"clip": "apex" if samples.kind == "still" else "flow", "input": samples.input}
    sources = ("", *samples.view_names)
    recipes = [Recipe.parse({**own, **experiment.set, "source": source}) for source in sources]
    problems, groups = list(samples.problems), np.arange(len(samples))
    if not quick and len(samples):
        corpus = prepare_corpus(samples, recipes[:1])
        groups = same_image_groups(corpus)
        problems = corpus.problems + find_duplicates(samples, groups, corpus.usable)
        # A further view matters only to a method that reads it, so it has no say in the counts.
        for recipe in recipes[1:]:
            having = replace(
                samples, rows=tuple(s for s in samples if recipe.source in s.views), problems=()
            )
            problems += prepare_corpus(having, [recipe]).problems
    if out is not None and scheme:
        write_csv(_fold_table(samples, scheme, experiment.seed, groups), Path(out))
    one_corpus = len({sample.dataset for sample in samples}) == 1
    flags_of = _flags(samples)
    by_subject: dict[str, Counter[str]] = {}
    sizes: Counter[str] = Counter()
    for sample, row in zip(samples, flags_of.tolist(), strict=True) if samples.has_subjects else ():
        name = sample.subject if one_corpus else sample.person
        by_subject.setdefault(name, Counter()).update(compress(samples.classes, row))
        sizes[name] += 1
    title = f"{samples.name} ({samples.protocol})" + ", synthetic" * samples.synthetic
    classes = dict(zip(samples.classes, flags_of.sum(0).tolist(), strict=True))
    problems += _awkward(samples, by_subject)
    return Check(title, len(samples), classes, by_subject, sizes, problems)


def _flags(samples: Samples) -> np.ndarray:
    """Mark, for each sample, its class, its action units, or the numbers that it has."""
    if samples.target.link == "softmax":
        return samples.labels[:, None] == np.arange(len(samples.classes))
    return samples.labels > 0 if samples.target.link == "sigmoid" else np.isfinite(samples.labels)


def _fold_table(samples: Samples, scheme: Scheme, seed: int, groups: np.ndarray) -> pd.DataFrame:
    """Return each sample with the fold in which it is tested, which is empty if it never is."""
    every = np.arange(len(samples))
    fold, part = np.full(len(samples), "", object), np.full(len(samples), "unused", object)
    if scheme.kind == "none":
        fold[:] = "test"
    for one in () if scheme.kind == "none" else scheme.splits(samples, every, seed):
        fold[one.test], part[one.train] = one.name, "train"
    part[fold != ""] = "test"
    ids = np.array([sample.id for sample in samples], object)
    return pd.DataFrame(
        {
            "sample": ids,
            **{key: [getattr(s, key) for s in samples] for key in ("dataset", "subject")},
            **samples.target.label_columns(samples.labels),
            "fold": fold,
            "part": part,
            "copy_of": np.where(groups != every, ids[groups], ""),
            "path": [str(sample.path) for sample in samples],
            **{
                key: pd.array([getattr(s, key) for s in samples], "Int64")
                for key in ("onset", "apex", "offset", "frame")
                if any(getattr(s, key) is not None for s in samples)
            },
        }
    )


def _awkward(samples: Samples, by_subject: dict[str, Counter[str]]) -> list[Problem]:
    notes = []
    if len(samples) and (reason := samples.target.why_unlearnable(samples.labels)):
        notes.append(f"there is {reason}")
    if len(by_subject) == 1:
        notes.append("there is only one subject, so no split by subject is possible")
    for name in samples.classes if len(by_subject) > 1 else ():
        if len(owners := [subject for subject, row in by_subject.items() if row[name]]) == 1:
            notes.append(f"only subject {owners[0]} has '{name}', so it can't be learned")
    return [Problem("note", note) for note in notes]


def _long_videos(experiment: Experiment, split: str | None, out: Path | str | None) -> Check:
    samples = experiment.read_videos()
    has_folds = split or len(set(samples.people)) > 1
    scheme = Scheme.parse(split, samples) if has_folds else Scheme("none")
    if out is not None:
        write_csv(_event_table(samples, scheme, experiment.seed), Path(out))
    one_corpus = len({sample.dataset for sample in samples}) == 1
    by_subject: dict[str, Counter[str]] = {}
    for video in samples:
        name = video.subject if one_corpus else video.person
        by_subject.setdefault(name, Counter()).update(event.kind for event in video.events)
    kinds = dict(zip(samples.classes, samples.labels.sum(0).tolist(), strict=True))
    title = f"{samples.name} (events in {len(samples)} videos)"
    sizes = {name: row.total() for name, row in by_subject.items()}
    return Check(title, sum(kinds.values()), kinds, by_subject, sizes, list(samples.problems))


def _event_table(samples: Samples, scheme: Scheme, seed: int) -> pd.DataFrame:
    """Return each event with its video and fold. A video without events has a row too."""
    videos = _fold_table(samples, scheme, seed, np.arange(len(samples)))
    videos = videos[["sample", "dataset", "subject", "fold", "part", "path"]]
    events = pd.DataFrame(
        [(s.id, e.onset, e.apex, e.offset, e.kind, e.label) for s in samples for e in s.events],
        columns=["sample", "onset", "apex", "offset", "kind", "label"],
    ).astype(dict.fromkeys(("onset", "apex", "offset"), "Int64"))
    return videos.assign(fps=[video.fps for video in samples]).merge(events, "left", "sample")
