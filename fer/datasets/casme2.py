"""CASME II (Yan et al., 2014): 255 micro-expression clips of 26 subjects."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from fer.core.samples import Problem, Samples
from fer.core.wording import some
from fer.datasets import events
from fer.datasets.clips import Clips, Layout, combine, find_copies, gather
from fer.datasets.events import Event, Protocol, kept, three_classes
from fer.datasets.labels import known_label
from fer.datasets.request import Request
from fer.datasets.tree import Tree

LAYOUT = Layout(
    "casme2",
    "CASME II",
    example="sub01/EP02_01f/img46.jpg",
    fps=200,
    folder=r"/sub(\d+)/(ep[^/]+)",
    unopened=r"ep\d.*",
    foreign=r"(reg_)?ep",
    events=255,
)
_LABELS = ("happiness", "disgust", "repression", "surprise", "others", "sadness", "fear")
PROTOCOLS: dict[str, Protocol] = {
    "5class": kept(*_LABELS[:5]),
    "3class": three_classes("disgust", "repression"),
    "3class-wide": three_classes("disgust", "repression", "sadness", "fear"),
    "megc2019": three_classes("disgust", "repression"),
    "objective": events.OBJECTIVE,
    "all": kept(*_LABELS),
}
_NOT_IN_MEGC2019 = {
    *("sub04/EP12_01f", "sub05/EP09_05f"),  # no usable apex
    *("sub24/EP07_01", "sub24/EP07_04f", "sub24/EP10_03"),  # surprise only since the 2019 sheet
    "sub24/EP02_07",  # only in the sheet with 256 rows
}


def read(request: Request) -> Samples:
    found = clips(Tree(request.roots, LAYOUT.unopened), request)
    return combine(LAYOUT.name, request, PROTOCOLS[request.protocol].values(), found)


def clips(tree: Tree, request: Request) -> Clips:
    protocol = request.protocol
    problems: list[Problem] = []
    sheet = tree.sheet(
        "CASME II coding sheet",
        "CASME2-coding-*.xlsx",
        r"casme(?:2|ii)(?:coding|label)\D*(\d{8})?.*",
        problems,
    )
    listed = coded_events(sheet, _LABELS)
    labelled = (
        _with_objective_classes(tree, listed, problems) if protocol == "objective" else listed
    )
    if protocol == "megc2019":
        dropped = {id_.lower() for id_ in _NOT_IN_MEGC2019}
        labelled = [event for event in labelled if event.id.lower() not in dropped]
    wanted = events.select(labelled, PROTOCOLS[protocol])
    return gather(find_copies(tree, LAYOUT, request), LAYOUT, wanted, listed, problems)


def coded_events(sheet: Path, labels: Collection[str] | None) -> list[Event]:
    """Read a coding sheet of CASME II, or of CASME, which is laid out alike."""
    found = []
    for row in events.coding_rows(sheet, {**events.FRAME_COLUMNS, **events.EMOTION_COLUMN}):
        number, clip = events.subject_number(row), row.text("filename")
        label = known_label(row, "emotion", labels)
        subject, folder = f"sub{number:02}", events.key(number, clip)
        found.append(events.coded_event(row, f"{subject}/{clip}", subject, label, folder))
    return found


def _with_objective_classes(
    tree: Tree, listed: list[Event], problems: list[Problem]
) -> list[Event]:
    """Use the owners' workbook: some coding sheets have such a column too, with other values."""
    sheet = tree.sheet(
        "CASME II objective classes",
        "CASME2-ObjectiveClasses.xlsx",
        r"casme(?:2|ii)objectiveclass(.*)",
        problems,
    )
    classes = {
        events.key(events.subject_number(row), row.text("filename")): known_label(
            row, "objective class", events.OBJECTIVE_LABELS
        )
        for row in events.coding_rows(sheet, events.OBJECTIVE_COLUMN)
    }
    if strangers := classes.keys() - {event.folders[0] for event in listed}:
        names = some(sorted(map(" ".join, strangers)))
        problems.append(Problem("note", f"left out, as the coding sheet lacks them: {names}"))
    if lacking := [event.id for event in listed if event.folders[0] not in classes]:
        problems.append(Problem("note", f"without an objective class: {some(lacking)}"))
    return [replace(event, label=classes.get(event.folders[0], "")) for event in listed]
