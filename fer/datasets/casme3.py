"""CAS(ME)3 part A (Li et al., 2022): 860 micro-expressions of 94 subjects, in whole videos."""

from dataclasses import replace

from fer.core.samples import Problem, Samples
from fer.datasets import events
from fer.datasets.clips import Clips, Layout, combine, find_copies, gather
from fer.datasets.events import Event, Protocol
from fer.datasets.labels import known_label
from fer.datasets.request import Request
from fer.datasets.sheets import Row
from fer.datasets.tree import Tree

LAYOUT = Layout(
    "casme3",
    "CAS(ME)3",
    example="spNO.1/a/color/355.jpg, or spNo.1_a_355/355.jpg",
    fps=30,
    folder=r"/spno\.?(\d+)(?:/([a-z])/color|_([a-z])_(\d+))",
    unopened=r"color|depth|spno\.?\d+_[a-z]_\d+",
    whole="color",
    events=860,
)
_LABELS = ("happiness", "disgust", "fear", "anger", "sadness", "surprise", "others")
_THREE = events.three_classes("disgust", "fear", "anger", "sadness")
PROTOCOLS: dict[str, Protocol] = {
    "3class": _THREE,
    "4class": {**_THREE, "others": "others"},
    "7class": events.kept(*_LABELS),
}
# From the owners' list of errors and MEB (Varanka et al., 2023), by video, onset and offset.
_CORRECTIONS = {
    ("spNO.40/e", 1812, 0): {"offset": 1845},
    ("spNO.40/e", 2327, 0): {"offset": 2403},
    ("spNO.214/c", 5, 3460): {"offset": 34},
    ("spNO.216/d", 3647, 2694): {"onset": 2647},
    ("spNO.216/e", 0, 25): {"onset": 1},
}


def read(request: Request) -> Samples:
    found = clips(Tree(request.roots, LAYOUT.unopened), request)
    return combine(LAYOUT.name, request, PROTOCOLS[request.protocol].values(), found)


def clips(tree: Tree, request: Request) -> Clips:
    problems: list[Problem] = []
    sheet = tree.sheet(
        "CAS(ME)3 label sheet",
        "cas(me)3_part_A_ME_label_JpgIndex_v2.xlsx",
        r"casme3partamelabel(.*)",
        problems,
    )
    rows = events.coding_rows(sheet, {**events.FRAME_COLUMNS, **events.EMOTION_COLUMN})
    listed = [_event(row, problems) for row in rows]
    wanted = events.select(listed, PROTOCOLS[request.protocol])
    return gather(find_copies(tree, LAYOUT, request), LAYOUT, wanted, listed, problems)


def _event(row: Row, problems: list[Problem]) -> Event:
    number, letter = events.subject_number(row), row.text("filename").lower()
    onset, offset = row.required_frame("onset"), row.required_frame("offset")
    subject, label = f"spNO.{number}", known_label(row, "emotion", _LABELS)
    event = events.coded_event(row, f"{subject}/{letter}@{onset}", subject, label)
    if right := _CORRECTIONS.get((f"{subject}/{letter}", onset, offset)):
        event = events.corrected(event, problems, "a known slip in the sheet", **right)
    # A trimmed clip is named after its onset, right or wrong; None stands for the whole video.
    names = dict.fromkeys((onset, event.onset, None))
    return replace(event, folders=tuple(events.key(number, letter, name) for name in names))
