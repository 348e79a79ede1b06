"""SAMM (Davison et al., 2018): 159 micro-expression clips of 29 subjects."""

from fer.core.samples import Problem, Samples
from fer.datasets import events
from fer.datasets.clips import Clips, Layout, combine, find_copies, gather
from fer.datasets.events import Protocol
from fer.datasets.labels import known_label
from fer.datasets.request import Request
from fer.datasets.tree import Tree

LAYOUT = Layout(
    "samm",
    "SAMM",
    example="006/006_1_2/006_05562.jpg",
    fps=200,
    folder=r"(?:/\d{1,3})?/(\d{3}_\d+_\d+)",
    unopened=r"\d{3}_\d+(_\d+)?",
    events=159,
)
SHEET = r"samm\d*microfacscodes(.*)"
_LABELS = ("anger", "happiness", "others", "surprise", "contempt", "disgust", "fear", "sadness")
PROTOCOLS: dict[str, Protocol] = {
    "5class": events.kept(*_LABELS[:5]),
    "3class": events.three_classes("anger", "contempt", "disgust", "fear", "sadness"),
    "objective": events.OBJECTIVE,
    "all": events.kept(*_LABELS),
}


def read(request: Request) -> Samples:
    found = clips(Tree(request.roots, LAYOUT.unopened), request)
    return combine(LAYOUT.name, request, PROTOCOLS[request.protocol].values(), found)


def clips(tree: Tree, request: Request) -> Clips:
    protocol = request.protocol
    problems: list[Problem] = []
    sheet = tree.sheet("SAMM coding sheet", "SAMM_Micro_FACS_Codes_v2.xlsx", SHEET, problems)
    is_objective = protocol == "objective"
    column = events.OBJECTIVE_COLUMN if is_objective else events.EMOTION_COLUMN
    labels = events.OBJECTIVE_LABELS if is_objective else _LABELS
    listed = []
    for row in events.coding_rows(sheet, {**events.FRAME_COLUMNS, **column}):
        clip, subject = row.text("filename"), f"{events.subject_number(row):03}"
        if not clip.startswith(f"{subject}_"):
            raise row.error(f"the clip {clip} is not one of subject {subject}")
        label = known_label(row, next(iter(column)), labels)
        listed.append(events.coded_event(row, clip, subject, label, events.key(clip)))
    wanted = events.select(listed, PROTOCOLS[protocol])
    return gather(find_copies(tree, LAYOUT, request), LAYOUT, wanted, listed, problems)
