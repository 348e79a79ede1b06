"""DFME (Zhao et al., 2024): the 2,629 public micro-expression clips, in three parts."""

from dataclasses import replace

from fer.core.samples import Problem, Samples
from fer.datasets import events
from fer.datasets.clips import Layout, combine, find_copies, gather
from fer.datasets.labels import known_label
from fer.datasets.request import Request
from fer.datasets.tree import Tree

LAYOUT = Layout(
    "dfme",
    "DFME",
    example="train_data/sub0003_01/00109.png",
    fps=None,
    folder=r"/(sub\d{4}_\d+)",
    unopened=r"sub\d{4}_\d+",
)
_LABELS = ("anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
# The split that each protocol gives each sheet.
PROTOCOLS = {
    "test-b": {"training": "train", "testA": "validation", "testB": "test"},
    "test-a": {"training": "train", "testA": "test"},
    "training": {"training": ""},
}
_COLUMNS = {**events.FRAME_COLUMNS, **events.EMOTION_COLUMN, "fps": ("fps",)}


def read(request: Request) -> Samples:
    tree, problems, listed = Tree(request.roots, LAYOUT.unopened), list[Problem](), []
    for part, split in PROTOCOLS[request.protocol].items():
        name, pattern = f"{part}_full_with_AU.xlsx", rf"{part.lower()}fullwithau(.*)"
        sheet = tree.sheet(f"DFME {part} sheet", name, pattern, problems)
        for row in events.coding_rows(sheet, _COLUMNS):
            clip, label = row.text("filename"), known_label(row, "emotion", _LABELS)
            event = events.coded_event(row, clip, row.text("subject"), label, events.key(clip))
            listed.append(replace(event, fps=row.number("fps"), split=split))
    found = gather(find_copies(tree, LAYOUT, request), LAYOUT, listed, listed, problems)
    samples = combine(LAYOUT.name, request, _LABELS, found)
    return replace(
        samples, default_split="kfold:10" if request.protocol == "training" else "official"
    )
