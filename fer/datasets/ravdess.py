"""RAVDESS (Livingstone and Russo, 2018): 24 actors who speak or sing with an emotion."""

from dataclasses import replace

from fer.core.samples import Problem, Sample, Samples
from fer.datasets.assembly import assemble, note_count, subject_folds
from fer.datasets.request import Request
from fer.datasets.tree import Tree
from fer.datasets.videos import is_fetched, videos

_CLASSES = ("neutral", "calm", "happiness", "sadness", "anger", "fear", "disgust", "surprise")
# The vocal channel, the classes and the published number of takes.
PROTOCOLS = {"speech": ("01", _CLASSES, 1440), "song": ("02", _CLASSES[:6], 1012)}


def read(request: Request) -> Samples:
    channel, classes, published = PROTOCOLS[request.protocol]
    # The first number is 01 with sound and 02 without. The take is the same, so the id omits it.
    name = (
        rf"0[12]-(?P<id>{channel}-0(?P<emotion>[1-{len(classes)}])(?:-0[12]){{3}}-(?P<actor>\d\d))"
    )
    example = f"Actor_12/02-{channel}-06-01-02-01-12.mp4"
    problems: list[Problem] = []
    rows = [
        Sample(id_, path, classes[int(m["emotion"]) - 1], m["actor"], "ravdess", is_clip=True)
        for id_, (path, m) in videos(Tree(request.roots), "RAVDESS", name, example).items()
        if not request.need_files or is_fetched(id_, path, problems)
    ]
    problems += note_count("RAVDESS", rows, published)
    samples = assemble(
        "ravdess", request.protocol, request.input or "photos", classes, rows, problems
    )
    return replace(samples, default_split=subject_folds(samples, 6))
