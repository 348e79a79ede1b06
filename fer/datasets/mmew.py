"""MMEW (Ben et al., 2022): 300 micro-expression clips of 30 subjects, cropped to the face."""

from fer.core.samples import Problem, Samples
from fer.datasets import events
from fer.datasets.clips import Clips, Layout, combine, find_copies, gather
from fer.datasets.events import Protocol
from fer.datasets.labels import known_label
from fer.datasets.request import Request
from fer.datasets.tree import Tree

_LABELS = ("happiness", "surprise", "anger", "disgust", "fear", "sadness", "others")
_OTHERS = "repression"  # its name in some copies
LAYOUT = Layout(
    "mmew",
    "MMEW",
    example="Micro_Expression/happiness/S03-01-002/1.jpg",
    fps=90,
    folder=rf"(?:/s\d\d)?(?:/(?:{'|'.join(_LABELS)}|{_OTHERS}))?/(s\d\d-\d\d-\d{{3}})",
    unopened=r"s\d\d-\d\d-\d{3}|macro.*",
    cropped=True,
    events=300,
)
PROTOCOLS: dict[str, Protocol] = {
    "7class": {**events.kept(*_LABELS), _OTHERS: "others"},
    "6class": events.kept(*_LABELS[:6]),
    "3class": events.three_classes("anger", "disgust", "fear", "sadness"),
}


def read(request: Request) -> Samples:
    found = clips(Tree(request.roots, LAYOUT.unopened), request)
    return combine(LAYOUT.name, request, PROTOCOLS[request.protocol].values(), found)


def clips(tree: Tree, request: Request) -> Clips:
    problems: list[Problem] = []
    sheet = tree.sheet("MMEW coding sheet", "MMEW_Micro_Exp.xlsx", r"mmewmicroexp(.*)", problems)
    listed = []
    for row in events.coding_rows(sheet, {**events.FRAME_COLUMNS, **events.EMOTION_COLUMN}):
        clip, label = row.text("filename"), known_label(row, "emotion", PROTOCOLS["7class"])
        subject = clip.partition("-")[0].upper()
        listed.append(events.coded_event(row, clip, subject, label, events.key(clip)))
    wanted = events.select(listed, PROTOCOLS[request.protocol])
    return gather(find_copies(tree, LAYOUT, request), LAYOUT, wanted, listed, problems)
