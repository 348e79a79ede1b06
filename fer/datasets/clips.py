"""From events to samples: finding each one's frames, in the raw tree or the cropped one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fer.core.errors import UnusableSample, UserError
from fer.core.files import is_image_name, numbered_frames
from fer.core.samples import Input, Problem, Sample, Samples
from fer.datasets.assembly import assemble
from fer.datasets.events import Event, Key, key
from fer.datasets.sheets import some
from fer.datasets.timing import usable_apex
from fer.datasets.tree import Tree, children

_OWNERS_NAME = re.compile(r"(raw|rawpic|selected|selectedpic|cropped|/samm)(/hs|/vis|/nir)?$", re.I)


@dataclass(frozen=True)
class Layout:
    """Where a corpus keeps its frames. Patterns match in any case.

    Attributes:
        folder: A pattern for the end of a frame folder's path. Its groups are the folder's key.
        unopened: A pattern for the names of folders that the search need not enter.
        foreign: A pattern for the frame names of another corpus that has the same folder names.
    """

    name: str
    title: str
    example: str
    fps: float
    folder: str
    unopened: str
    foreign: str | None = None


@dataclass(frozen=True)
class Copy:
    """One tree of frame folders. A download often has several: whole, trimmed and cropped."""

    top: Path
    cropped: bool
    folders: dict[Key, Path]


@dataclass(frozen=True)
class Clips:
    """What was found of one corpus."""

    title: str
    cropped: bool
    rows: list[Sample]
    problems: list[Problem]


def find_copies(tree: Tree, layout: Layout, input: Input | None) -> list[Copy]:
    return of_one_kind(all_copies(tree, layout), input)


def all_copies(tree: Tree, layout: Layout) -> list[Copy]:
    by_top: dict[Path, dict[Key, Path]] = defaultdict(dict)
    for folder in tree.listing:
        if match := re.search(f"{layout.folder}$", folder.as_posix(), re.IGNORECASE):
            top = Path(match.string[: match.start()] or "/")
            by_top[top].setdefault(key(*match.groups()), folder)
    copies = []
    for top, folders in by_top.items():
        names = (name for folder in folders.values() for name in children(folder)[1])
        frame = next(filter(is_image_name, names), "")
        if frame and not (layout.foreign and re.match(layout.foreign, frame, re.IGNORECASE)):
            cropped = frame.lower().startswith("reg_") or tree.is_cropped(top)
            copies.append(Copy(top, cropped, folders))
    if not copies:
        raise tree.lacks(f"{layout.title} frames", layout.example)
    return copies


def of_one_kind(copies: list[Copy], input: Input | None) -> list[Copy]:
    """Return the raw trees, or the cropped ones if `input` is `faces` or there are no others."""
    return [copy for copy in copies if copy.cropped == (input == "faces")] or copies


def _best_first(copies: Iterable[Copy], wanted: Sequence[Sequence[Key]]) -> list[Copy]:
    """Order trees by how many wanted folders they have, then the owners' before a user's own."""

    def rank(copy: Copy) -> tuple[int, bool, Path]:
        count = sum(any(key in copy.folders for key in keys) for keys in wanted)
        return -count, not _OWNERS_NAME.search(copy.top.as_posix()), copy.top

    return sorted(copies, key=rank)


def gather(
    copies: Sequence[Copy],
    layout: Layout,
    events: Sequence[Event],
    listed: Iterable[Event],
    problems: Sequence[Problem],
) -> Clips:
    """Return a sample for each of `events` whose frames exist, and a problem for each other.

    Args:
        listed: All the events of the sheet, so that folders without one can be reported.
        problems: Those found so far. Any about an event that is not wanted is dropped.
    """
    events = list(dict.fromkeys(events))
    wanted = {"", *(event.id for event in events)}
    problems = [problem for problem in problems if problem.sample in wanted]
    copies = _best_first(copies, [event.folders for event in events])
    frames_of = cache(lambda folder: list(numbered_frames(folder)))
    rows, used = [], {}
    for event in events:
        fault = f"it has no folder under {copies[0].top}"
        for copy, folder in ((c, c.folders.get(k)) for c in copies for k in event.folders):
            if folder is None:
                continue
            try:
                _check_frames(event, folder, frames_of(folder), problems)
            except UnusableSample as error:
                fault = "; ".join(error.args)
                continue
            rows.append(_sample(event, folder, layout, problems))
            used[copy.top] = copy
            break
        else:
            problems.append(Problem("unusable", fault, event.id))
    kind = "cropped" if copies[0].cropped else "raw"
    problems.append(Problem("note", f"{layout.title} frames: {kind}, from {some(used)}"))
    known = {key for event in listed for key in event.folders}
    problems += _unlisted(copies[0].top, copies[0].folders, known)
    return Clips(layout.title, copies[0].cropped, rows, problems)


def _check_frames(event: Event, folder: Path, frames: list[int], problems: list[Problem]) -> None:
    if not frames:
        raise UnusableSample(f"{folder} holds no numbered frames")
    onset = frames[0] if event.onset is None else event.onset
    offset = frames[-1] if event.offset is None else event.offset
    present = sum(onset <= number <= offset for number in frames)
    if not present:
        raise UnusableSample(
            f"{folder} holds frames {frames[0]} to {frames[-1]}, but none of {onset} to {offset}"
        )
    if missing := offset - onset + 1 - present:
        message = f"{missing} of the frames {onset} to {offset} are missing"
        problems.append(Problem("note", message, event.id))


def _sample(event: Event, folder: Path, layout: Layout, problems: list[Problem]) -> Sample:
    if event.apex is None and event.onset is not None:
        problems.append(Problem("corrected", "the sheet has no apex, so it is estimated", event.id))
    return Sample(
        event.id,
        folder,
        event.label,
        event.subject,
        layout.name,
        is_clip=True,
        onset=event.onset,
        apex=usable_apex(event.id, event.onset, event.apex, event.offset, problems),
        offset=event.offset,
        fps=layout.fps,
        action_units=event.action_units,
    )


def _unlisted(top: Path, folders: Mapping[Key, Path], known: set[Key]) -> list[Problem]:
    extra = [path.relative_to(top).as_posix() for key, path in folders.items() if key not in known]
    return [Problem("note", f"folders that the sheet doesn't list: {some(extra)}")] if extra else []


def combine(
    name: str, protocol: str, input: Input | None, classes: Iterable[str], *parts: Clips
) -> Samples:
    """Return the clips of one or more corpora as one table, which has one kind of input."""
    problems = [problem for part in parts for problem in part.problems]
    raw = [part.title for part in parts if not part.cropped]
    if input == "faces" and 0 < len(raw) < len(parts):
        raise UserError(
            f"{name}: --input faces needs cropped frames, but {some(raw)} has only raw ones",
            "Leave out --input, or put your own crops in a folder with 'crop' in its name.",
        )
    if input == "faces" and raw:
        problems.append(Problem("note", "the raw frames are taken as faces, as --input asks"))
    elif input != "faces" and (input or raw) and len(raw) < len(parts):
        problems.append(Problem("note", "the face is searched for in the cropped frames too"))
    rows = [sample for part in parts for sample in part.rows]
    return assemble(
        name, protocol, input or ("photos" if raw else "faces"), classes, rows, problems
    )
