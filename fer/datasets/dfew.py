"""DFEW (Jiang et al., 2020): 11,697 clips from films with one emotion each, in five folds."""

import re
from dataclasses import replace

from fer.core.samples import Samples
from fer.datasets.assembly import note_count
from fer.datasets.clips import Layout, combine, find_copies, gather
from fer.datasets.events import Event, key
from fer.datasets.labels import known_label, label_key
from fer.datasets.request import Request
from fer.datasets.sheets import read_sheet
from fer.datasets.tree import Tree

LAYOUT = Layout(
    "dfew",
    "DFEW",
    example="Clip/clip_224x224/00001/00001_00001.jpg",
    fps=None,
    folder=r"/(\d{5})",
    unopened=r"\d{5}",
    cropped=True,
)
PROTOCOLS = ("7class",)
_CLASSES = ("happiness", "sadness", "neutral", "anger", "surprise", "disgust", "fear")
_CODES = {str(code): label for code, label in enumerate(_CLASSES, 1)}
_COLUMNS = {"clip": ("videoname",), "label": ("label",)}


def read(request: Request) -> Samples:
    tree, listed = Tree(request.roots, LAYOUT.unopened), []
    for fold in "12345":  # each fold trains on the test lists of the other four
        lists = (path for path, _ in tree.files(rf"set_{fold}\.csv"))
        tested = next((path for path in lists if re.match("test", path.parent.name, re.I)), None)
        if tested is None:
            raise tree.lacks("DFEW test list", f"test(single-labeled)/set_{fold}.csv")
        for row in read_sheet(tested, _COLUMNS).rows:
            clip = label_key(row.text("clip")).zfill(5)
            label = _CODES[known_label(row, "label", _CODES)]
            listed.append(Event(clip, "", label, (key(clip),), fold=fold))
    listed.sort(key=lambda event: event.id)
    found = gather(find_copies(tree, LAYOUT, request), LAYOUT, listed, listed, ())
    samples = combine(LAYOUT.name, request, _CLASSES, found)
    problems = (*samples.problems, *note_count("DFEW", samples.rows, 11697))
    return replace(samples, problems=problems, default_split="official")
