"""CAS(ME)2 (Qu et al., 2018): 57 micro- and 300 macro-expressions in 98 videos of 22 subjects."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fer.core.errors import UserError
from fer.core.intervals import EventKind, LongVideos
from fer.core.samples import Problem, Samples
from fer.datasets import events
from fer.datasets.clips import Layout, combine, find_copies, gather
from fer.datasets.events import Event, key
from fer.datasets.labels import known_label, label_key
from fer.datasets.long_videos import (
    beside_published,
    gather_videos,
    interval,
    kind_of,
    listed_videos,
)
from fer.datasets.request import Request
from fer.datasets.sheets import Row, read_workbook
from fer.datasets.tree import Tree
from fer.datasets.workbooks import Grid

LAYOUT = Layout(
    "casme-squared",
    "CAS(ME)2",
    example="rawpic/s15/15_0101disgustingteeth/img001.jpg, or selectedpic/s15/anger1_1/img557.jpg",
    fps=30,
    folder=r"/s?(\d+)/(?:\d+_(\d{4})[^/]*|([a-z]+\d_\d+))",
    unopened=r"\d\d_0\d{3}.*|(anger|disgust|happy)\d_\d+",
    whole=r"\d+_\d{4}.*",
    events=357,
)
_WHOLE_VIDEOS = replace(
    LAYOUT, example=LAYOUT.example.partition(",")[0], folder=r"/s?(\d+)/\d+_(\d{4})[^/]*"
)
_LABELS = ("negative", "positive", "surprise", "others")
# The kinds of event and the classes that each protocol keeps.
PROTOCOLS = {
    "4class": (("micro",), _LABELS),
    "3class": (("micro",), _LABELS[:3]),
    "macro": (("macro",), _LABELS),
    "all": (("micro", "macro"), _LABELS),
}
_COLUMNS = ("subject", "filename", "onset", "apex", "offset", "units", "emotion", "kind")
# The published workbook names 95 videos. False alarms in the other three count too.
_WITH_EVENTS, _WITHOUT_EVENTS = 95, ("15_0508", "19_0502", "23_0503")


def read(request: Request) -> Samples:
    tree, problems = Tree(request.roots, LAYOUT.unopened), list[Problem]()
    kinds, classes = PROTOCOLS[request.protocol]
    listed = _events(tree, problems)
    wanted = [event for kind, event in listed if kind in kinds and event.label in classes]
    copies = find_copies(tree, LAYOUT, request)
    found = gather(copies, LAYOUT, wanted, [event for _, event in listed], problems)
    return combine(LAYOUT.name, request, classes, found)


def read_long_videos(request: Request) -> LongVideos:
    tree, problems = Tree(request.roots, LAYOUT.unopened), list[Problem]()
    intervals = defaultdict(list)
    for kind, event in _events(tree, problems):
        found = interval(kind, event.onset or 0, event.apex, event.offset or 0, event.label)
        intervals[_video_id(*event.folders[-1])].append(found)
    folders: dict[str, tuple[str, Path]] = {}
    for copy in find_copies(tree, _WHOLE_VIDEOS, request):
        for (subject, code), folder in copy.folders.items():
            folders.setdefault(_video_id(subject, code), (f"s{subject}", folder))
    if not request.need_files:
        ids = {*intervals, *(_WITHOUT_EVENTS if len(intervals) == _WITH_EVENTS else ())}
        subjects = {id_: f"s{id_.partition('_')[0]}" for id_ in ids}
        corpus = listed_videos(LAYOUT.name, LAYOUT.fps, subjects, intervals, problems)
    else:
        corpus = gather_videos(LAYOUT.name, LAYOUT.fps, folders, intervals, problems)
    return beside_published(corpus, "CAS(ME)2", videos=98, events=357)


def _video_id(subject: str, code: str) -> str:
    """The titles that follow the code in folder names have typing errors, so they are not used."""
    return f"{subject}_{code.zfill(4)}"


def _events(tree: Tree, problems: list[Problem]) -> list[tuple[EventKind, Event]]:
    """Return each event with its kind. The three worksheets have no headers."""
    path = tree.sheet(
        "CAS(ME)2 workbook", "CAS(ME)^2code_final.xlsx", r"(?:cas[mf]e2?)?codefinal(.*)", problems
    )
    sheets = list(read_workbook(path))
    if len(sheets) < 3:
        raise UserError(
            f"{path} lacks the two worksheets of naming rules",
            "Use the workbook as it comes with the download.",
        )
    people = {
        label_key(row["subject"]): label_key(row["folder"])
        for row in _numbered_rows(path, sheets[1], ("folder", "name", "subject"))
    }
    codes = {
        row["stimulus"].lower(): row["code"]
        for row in _numbered_rows(path, sheets[2], ("code", "stimulus"))
    }
    found = []
    for row in _numbered_rows(path, sheets[0], _COLUMNS):
        name = row.text("filename").lower()
        person, code = people.get(label_key(row["subject"])), codes.get(name.partition("_")[0])
        if person is None or code is None:
            raise row.error(f"the naming rules give no video for {name} of {row['subject']}")
        label = known_label(row, "emotion", _LABELS)
        folders = key(person, name), key(person, code)
        event = events.coded_event(row, f"s{person}/{name}", f"s{person}", label, *folders)
        if event.offset == 0:
            event = events.corrected(event, problems, "the apex stands in", offset=event.apex)
        if (event.offset or 0) < (event.onset or 0):
            raise row.error(f"{name} ends before its onset")
        found.append((kind_of(row), event))
    return found


def _numbered_rows(path: Path, cells: Grid, columns: Sequence[str]) -> list[Row]:
    """Return the rows that begin with a number, which leaves out empty rows and added titles."""
    return [
        Row(path, line, dict(zip(columns, row, strict=False)))
        for line, row in enumerate(cells, 1)
        if row and row[0].isdecimal()
    ]
