"""4DME (Li et al., 2023): 267 micro-expression clips of 42 subjects, some with two emotions."""

from fer.core.errors import unknown
from fer.core.samples import Problem, Samples
from fer.datasets import events
from fer.datasets.clips import Clips, Layout, combine, find_copies, gather
from fer.datasets.labels import canonical
from fer.datasets.request import Request
from fer.datasets.tree import Tree

LAYOUT = Layout(
    "4dme",
    "4DME",
    example="gray_micro/S08/S08_002_01_1/Frame_000001831.jpg",
    fps=60,
    folder=r"/s(\d+)/(s\d+_\d[^/]*)",
    unopened=r"s\d+_\d[^/]*_\d+_\d+",
    events=267,
)
PROTOCOLS = ("all", "5class")
_LABELS = ("negative", "positive", "surprise", "repression", "others")
_COLUMNS = {"subject": ("subid", "subject"), "filename": ("foldname", "filename")}


def read(request: Request) -> Samples:
    return combine(
        LAYOUT.name, request, _LABELS, clips(Tree(request.roots, LAYOUT.unopened), request)
    )


def clips(tree: Tree, request: Request) -> Clips:
    problems: list[Problem] = []
    example = "4DME_Labelling_Micro_release v1.xlsx"
    sheet = tree.sheet("4DME label sheet", example, r"4dmelabell?ingmicro(.*)", problems)
    listed = []
    for row in events.coding_rows(sheet, _COLUMNS | events.FRAME_COLUMNS | events.EMOTION_COLUMN):
        number, clip = events.subject_number(row), row.text("filename")
        emotions = [canonical(name) for name in row.text("emotion").split("+")]
        if not set(emotions) <= set(_LABELS):
            raise row.error(*unknown("emotion", row["emotion"], _LABELS).args)
        label, folder = "+".join(emotions), events.key(number, clip)
        listed.append(events.coded_event(row, clip, f"S{number:02}", label, folder))
    wanted = [event for event in listed if request.protocol == "all" or event.label in _LABELS]
    return gather(find_copies(tree, LAYOUT, request), LAYOUT, wanted, listed, problems)
