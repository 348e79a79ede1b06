"""From events to samples: finding each one's frames, in the raw tree or the cropped one."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fer.core.errors import UnusableSample, UserError
from fer.core.files import is_image_name, numbered_frames
from fer.core.samples import Input, Problem, Sample, Samples
from fer.core.wording import some
from fer.datasets.action_units import known_units
from fer.datasets.assembly import assemble, incomplete
from fer.datasets.events import Event, Key, key
from fer.datasets.repair import Match, settle
from fer.datasets.request import Request
from fer.datasets.tree import Tree, children

_OWNERS_NAME = re.compile(r"(raw|rawpic|selected|selectedpic|cropped|/samm)(/hs|/vis|/nir)?$", re.I)


@dataclass(frozen=True)
class Layout:
    """Where a corpus keeps its frames. Patterns match in any case.

    Attributes:
        folder: A pattern for the end of a frame folder's path. Its groups are the folder's key.
        unopened: A pattern for the names of folders that the search need not enter.
        foreign: A pattern for the frame names of another corpus that has the same folder names.
        whole: A pattern for the names of folders that hold a whole video, not one clip.
        cropped: Whether its frames are cropped to the face, whatever their folders are named.
        events: How many the published sheet lists, where that is known for certain.
    """

    name: str
    title: str
    example: str
    fps: float | None
    folder: str
    unopened: str
    foreign: str | None = None
    whole: str | None = None
    cropped: bool = False
    events: int = 0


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


def find_copies(tree: Tree, layout: Layout, request: Request) -> list[Copy]:
    """Return the trees to read from; none if the frames are not needed."""
    return of_one_kind(all_copies(tree, layout), request.input) if request.need_files else []


def all_copies(tree: Tree, layout: Layout) -> list[Copy]:
    if not (copies := frame_trees(tree, layout)):
        raise tree.lacks(f"{layout.title} frames", layout.example)
    return copies


def frame_trees(tree: Tree, layout: Layout) -> list[Copy]:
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
            cropped = layout.cropped or frame.lower().startswith("reg_") or tree.is_cropped(top)
            copies.append(Copy(top, cropped, folders))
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
        copies: Without any, every event becomes a sample as the sheet gives it.
        listed: All the events of the sheet, so that folders without one can be reported.
        problems: Those found so far. Any about an event that is not wanted is dropped.
    """
    events = list(dict.fromkeys(events))
    wanted = {"", *(event.id for event in events)}
    problems = [problem for problem in problems if problem.sample in wanted]
    if (count := len(listed := list(listed))) < layout.events:
        fact = f"this sheet of {layout.title} lists {count} of its {layout.events} events"
        problems.append(incomplete(fact))
    if not copies:
        rows = [_sample(event, Path(event.id), layout) for event in events]
        return Clips(layout.title, layout.cropped, rows, problems)
    copies = _best_first(copies, [event.folders for event in events])
    known = Counter(key for event in dict.fromkeys(listed) for key in event.folders)
    frames_of = cache(lambda folder: list(numbered_frames(folder)))
    matches, used = [], dict[Path, None]()
    for event in events:
        fault, found = f"it has no folder under {copies[0].top}", dict[Path, Match]()
        for copy, name in ((c, k) for c in copies for k in event.folders if k in c.folders):
            folder = copy.folders[name]
            is_whole = layout.whole and re.fullmatch(layout.whole, folder.name, re.IGNORECASE)
            try:
                match = Match(event, folder, frames_of(folder), known[name] < 2 and not is_whole)
                agrees = not match.shortfall
            except UnusableSample as error:
                fault = "; ".join(error.args)
                continue
            if agrees:
                found = {copy.top: match}
                break
            found.setdefault(copy.top, match)
        if found:
            top = min(found, key=lambda top: found[top].shortfall)
            matches.append(found[top])
            used[top] = None
        else:
            problems.append(Problem("unusable", fault, event.id))
    rows = [_sample(m.event, m.folder, layout) for m in settle(layout.title, matches, problems)]
    kind = "cropped" if copies[0].cropped else "raw"
    problems.append(Problem("note", f"{layout.title} frames: {kind}, from {some(used)}"))
    problems += _unlisted(copies[0].top, copies[0].folders, known)
    return Clips(layout.title, copies[0].cropped, rows, problems)


def _sample(event: Event, folder: Path, layout: Layout) -> Sample:
    return Sample(
        event.id,
        folder,
        event.label,
        event.subject,
        layout.name,
        event.split,
        is_clip=True,
        onset=event.onset,
        apex=event.apex,
        offset=event.offset,
        fps=event.fps or layout.fps,
        action_units=event.action_units,
        units=known_units(event.action_units),
        fold=event.fold,
    )


def _unlisted(top: Path, folders: Mapping[Key, Path], known: Container[Key]) -> list[Problem]:
    extra = [path.relative_to(top).as_posix() for key, path in folders.items() if key not in known]
    return [Problem("note", f"folders that the sheet doesn't list: {some(extra)}")] if extra else []


def combine(name: str, request: Request, classes: Iterable[str], *parts: Clips) -> Samples:
    """Return the clips of one or more corpora as one table, which has one kind of input."""
    input, problems = request.input, [problem for part in parts for problem in part.problems]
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
    input = input or ("photos" if raw else "faces")
    return assemble(name, request.protocol, input, request.target or classes, rows, problems)
