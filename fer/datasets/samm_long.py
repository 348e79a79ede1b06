"""SAMM Long Videos (Yap et al., 2020): 147 videos with 159 micro- and 343 macro-expressions."""

import math
from collections import defaultdict
from pathlib import Path

from fer.core.intervals import LongVideos
from fer.core.samples import Problem
from fer.core.wording import some
from fer.datasets import samm
from fer.datasets.clips import Layout, find_copies
from fer.datasets.events import EMOTION_COLUMN, FRAME_COLUMNS, coding_rows
from fer.datasets.labels import canonical
from fer.datasets.long_videos import (
    beside_published,
    gather_videos,
    interval,
    kind_of,
    listed_videos,
)
from fer.datasets.request import Request
from fer.datasets.sheets import Row
from fer.datasets.tree import Tree

LAYOUT = Layout(
    "samm-long",
    "SAMM Long Videos",
    example="SAMM_longvideos/006_1/006_1_00001.jpg",
    fps=200,
    folder=r"/(\d{3}_\d+)",
    unopened=samm.LAYOUT.unopened,
)


def read_long_videos(request: Request) -> LongVideos:
    tree, problems = Tree(request.roots, LAYOUT.unopened), list[Problem]()
    sheet = tree.sheet(
        "SAMM Long Videos sheet", "SAMM_LongVideos_V*_Release.xlsx", r"sammlongvideos(.*)", problems
    )
    events, from_zero = defaultdict(list), []
    emotions = _emotions(tree)
    for row in coding_rows(sheet, {**FRAME_COLUMNS, "kind": ("type",)}):
        onset, apex, offset = (_rounded(row, column) for column in FRAME_COLUMNS)
        if onset is None or offset is None or offset < onset:
            raise row.error(f"'{row['onset']}' to '{row['offset']}' is not a range of frames")
        video = row.text("filename").rpartition("_")[0]
        kind = kind_of(row)
        label = emotions.get(row["filename"], "") if kind == "micro" else ""
        events[video].append(interval(kind, onset, apex, offset, label))
        if onset == 0:
            from_zero.append(row["filename"])
    if from_zero:
        message = f"events with onset 0 count, as in the MEGC2020 baseline: {some(from_zero, 10)}"
        problems.append(Problem("note", message))
    if not request.need_files:
        subjects = {video: video[:3] for video in events}
        corpus = listed_videos(LAYOUT.name, LAYOUT.fps, subjects, events, problems)
    else:
        corpus = gather_videos(LAYOUT.name, LAYOUT.fps, _folders(tree, request), events, problems)
    return beside_published(corpus, "SAMM Long Videos", videos=147, events=502)


def _folders(tree: Tree, request: Request) -> dict[str, tuple[str, Path]]:
    folders: dict[str, tuple[str, Path]] = {}
    for copy in find_copies(tree, LAYOUT, request):
        for folder in copy.folders.values():
            folders.setdefault(folder.name, (folder.name[:3], folder))
    return folders


def _emotions(tree: Tree) -> dict[str, str]:
    """Return the micro-expressions' labels, which only the sheet of SAMM's short clips has."""
    sheets = tree.documents(samm.SHEET)[:1]
    rows = (row for sheet in sheets for row in coding_rows(sheet, EMOTION_COLUMN))
    return {row["filename"]: canonical(row["emotion"]) for row in rows}


def _rounded(row: Row, column: str) -> int | None:
    """Many macro-expressions have fractional frames. The challenge's baseline rounds half up."""
    value = row.number(column)
    return None if value is None else math.floor(value + 0.5)
