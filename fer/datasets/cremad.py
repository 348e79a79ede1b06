"""CREMA-D (Cao et al., 2014): 7,442 clips of 91 actors, labelled with the emotion they acted."""

from dataclasses import replace

from fer.core.samples import Problem, Sample, Samples
from fer.datasets.assembly import assemble, note_count, subject_folds
from fer.datasets.request import Request
from fer.datasets.tree import Tree
from fer.datasets.videos import is_fetched, videos

PROTOCOLS = ("6class",)
_CLASSES = {
    **{"ANG": "anger", "DIS": "disgust", "FEA": "fear"},
    **{"HAP": "happiness", "NEU": "neutral", "SAD": "sadness"},
}
_NAME = rf"(?P<id>(?P<actor>\d{{4}})_[a-z]{{3}}_(?P<emotion>{'|'.join(_CLASSES)})_[a-z]{{1,2}})"


def read(request: Request) -> Samples:
    found = videos(Tree(request.roots), "CREMA-D", _NAME, "VideoFlash/1001_DFA_ANG_XX.flv")
    problems: list[Problem] = []
    rows = [
        Sample(
            id_, path, _CLASSES[match["emotion"].upper()], match["actor"], "cremad", is_clip=True
        )
        for id_, (path, match) in found.items()
        if not request.need_files or is_fetched(id_, path, problems)
    ]
    problems += note_count("CREMA-D", rows, 7442)
    input = request.input or "photos"
    samples = assemble("cremad", request.protocol, input, _CLASSES.values(), rows, problems)
    return replace(samples, default_split=subject_folds(samples, 5))
