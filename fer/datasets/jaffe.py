"""JAFFE (Lyons et al., 1998): 213 posed stills of 10 women."""

from fer.core.samples import Problem, Sample, Samples
from fer.datasets.assembly import assemble, note_count
from fer.datasets.request import Request
from fer.datasets.stills import images, with_references
from fer.datasets.tree import Tree

PROTOCOLS = ("7class",)
_CLASSES = {
    **{"ne": "neutral", "ha": "happiness", "su": "surprise", "sa": "sadness"},
    **{"an": "anger", "di": "disgust", "fe": "fear"},
}
_NAME = rf"([a-z]{{2}})[.-]({'|'.join(_CLASSES)})\d+\.\d+"


def read(request: Request) -> Samples:
    problems: list[Problem] = []
    found = images(Tree(request.roots), "JAFFE", _NAME, "KA.AN1.39.tiff", request.input, problems)
    rows = [
        Sample(path.stem, path, _CLASSES[match[2].lower()], match[1].upper(), "jaffe")
        for path, match in found.files
    ]
    rows = with_references(rows, rows, lambda sample: (sample.subject, sample.id[5]), problems)
    problems += note_count("JAFFE", rows, 213)
    return assemble("jaffe", request.protocol, found.input, _CLASSES.values(), rows, problems)
