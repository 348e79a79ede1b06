"""The table of samples that every corpus is read into."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from fer.core.errors import UserError
from fer.core.targets import Classes, Intervals, Target

if TYPE_CHECKING:
    from fer.core.intervals import Interval

Input = Literal["photos", "faces", "flow"]
Kind = Literal["still", "clip", "flow", "video"]


@dataclass(frozen=True, slots=True)
class Sample:
    """One image, flow map, clip or long video.

    Attributes:
        id: Unique in its table, and the same wherever the corpus is stored.
        path: An image, a folder of frames or a video file.
        subject: The person, as the corpus names them; empty if unknown.
        dataset: The source corpus. Two corpora may both have a subject `01`.
        split: `train`, `validation` or `test` where the corpus has an official split.
        onset, apex, offset: Inclusive frame numbers: those in the file names for a folder,
            counted from 0 for a video. None means first, to be estimated, and last.
        frame: For a still that is a frame of the video at `path`, its number, counted from 0.
        fold: Where the corpus has several official folds, the one in which this sample is tested.
        action_units: The codes as the sheet spells them.
        units: Those codes as numbers; None where they are unknown.
        values: The numbers of a `Continuous` target, in the order of its names.
        views: More inputs by name, such as a table's `path depth` column or the `reference`
            neutral face. Each says where its pixels are, and is of the same kind as this sample.
        votes: A soft label: a share for each class, in class order.
        events: Those of a long video, for spotting.
        encoded: The image file's bytes, where it lies inside an archive or a CSV file.
    """

    id: str
    path: Path
    label: str = ""
    subject: str = ""
    dataset: str = ""
    split: str = ""
    is_clip: bool = False
    onset: int | None = None
    apex: int | None = None
    offset: int | None = None
    fps: float | None = None
    action_units: str = ""
    votes: tuple[float, ...] | None = None
    encoded: bytes | None = field(default=None, repr=False)
    fold: str = ""
    units: frozenset[int] | None = None
    values: tuple[float, ...] = ()
    views: Mapping[str, "Sample"] = field(default_factory=dict, repr=False, hash=False)
    frame: int | None = None
    events: tuple["Interval", ...] = field(default=(), repr=False)

    @property
    def person(self) -> str:
        """The subject together with its corpus; empty if unknown."""
        return f"{self.dataset}/{self.subject}" if self.subject else ""


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that a reader of the results should know.

    Kinds:
        unusable: The protocol wants the sample, but its files are missing or damaged.
        no-face: The detector found no face, so no method can answer for the sample.
        corrected: An annotation was changed.
        estimated-apex: The apex was found by us, not annotated.
        duplicate: The same image occurs under two subjects or on two sides of a split.
        incomplete: The corpus is not the whole published one. Every table of scores says so.
        note: Anything else, such as the sheet version or a folder that the sheet doesn't list.
    """

    kind: Literal[
        "unusable", "no-face", "corrected", "estimated-apex", "duplicate", "incomplete", "note"
    ]
    message: str
    sample: str = ""

    def __str__(self) -> str:
        return f"{self.kind}: " + (f"{self.sample}: " if self.sample else "") + self.message


@dataclass(frozen=True)
class Samples:
    """A corpus under one protocol: all stills, all clips, all flow maps or all long videos.

    Attributes:
        rows: The usable samples. Those whose files are missing are in `problems` instead.
        target: What is predicted. It fixes the order of every score and label from here on.
        named: Whether `Sample.dataset` identifies the corpus anywhere. False for a user's table
            or folder without a `dataset` column, whose name is only for display.
        synthetic: Whether the faces are generated; every table then says so.
        default_split: The protocol's own split, such as `cross-dataset`, if that isn't `loso` or
            the official parts.
    """

    name: str
    protocol: str
    input: Input
    target: Target
    rows: tuple[Sample, ...]
    problems: tuple[Problem, ...] = ()
    named: bool = True
    synthetic: bool = False
    default_split: str | None = None

    def __post_init__(self) -> None:
        repeated = [id_ for id_, count in Counter(s.id for s in self.rows).items() if count > 1]
        if repeated:
            raise UserError(
                f"{self.name}: listed more than once: {', '.join(repeated[:10])}",
                "Keep one row for each sample.",
            )
        strangers = {sample.label for sample in self.rows} - set(self.classes)
        if strangers and isinstance(self.target, Classes):
            raise ValueError(f"labels {sorted(strangers)} are not among {self.classes}")
        if len({sample.is_clip for sample in self.rows}) > 1:
            still, clip = (next(s for s in self.rows if s.is_clip == want) for want in (0, 1))
            raise UserError(
                f"{self.name} mixes images ({still.path}) and clips ({clip.path})",
                "List them in separate tables.",
            )

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.rows)

    @property
    def kind(self) -> Kind:
        if isinstance(self.target, Intervals):
            return "video"
        if self.input == "flow":
            return "flow"
        return "clip" if self.rows and self.rows[0].is_clip else "still"

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the target's outputs."""
        return self.target.names

    @property
    def view_names(self) -> tuple[str, ...]:
        """The names of the further inputs that any sample has."""
        return tuple(dict.fromkeys(name for sample in self.rows for name in sample.views))

    @cached_property
    def labels(self) -> np.ndarray:
        return self.target.labels(self.rows)

    @property
    def strata(self) -> np.ndarray:
        """An index per sample that splits should spread evenly: its class, if it has one."""
        return self.target.strata(self.labels)

    @cached_property
    def people(self) -> np.ndarray:
        """The `person` of each sample."""
        return np.array([sample.person for sample in self.rows], dtype=str)

    @property
    def has_subjects(self) -> bool:
        return all(sample.subject for sample in self.rows)

    def require_learnable(self, rows: np.ndarray) -> None:
        if reason := self.target.why_unlearnable(self.labels[rows]):
            raise UserError(f"{self.name} has {reason}", "Add samples, or choose another --target.")
