"""JAFFE (Lyons et al., 1998): 213 posed stills of 10 women."""

from collections.abc import Sequence
from pathlib import Path

from fer.core.samples import Input, Problem, Sample, Samples
from fer.datasets.assembly import assemble
from fer.datasets.stills import images, note_count
from fer.datasets.tree import Tree

PROTOCOLS = ("7class",)
_CLASSES = {
    **{"ne": "neutral", "ha": "happiness", "su": "surprise", "sa": "sadness"},
    **{"an": "anger", "di": "disgust", "fe": "fear"},
}
_NAME = rf"([a-z]{{2}})[.-]({'|'.join(_CLASSES)})\d+\.\d+"


def read(roots: Sequence[Path], protocol: str, input: Input | None) -> Samples:
    problems: list[Problem] = []
    found = images(Tree(roots), "JAFFE", _NAME, "KA.AN1.39.tiff", input, problems)
    rows = [
        Sample(path.stem, path, _CLASSES[match[2].lower()], match[1].upper(), "jaffe")
        for path, match in found.files
    ]
    problems += note_count("JAFFE", rows, 213)
    return assemble("jaffe", protocol, found.input, _CLASSES.values(), rows, problems)
