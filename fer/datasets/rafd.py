"""RaFD (Langner et al., 2010): 67 models, 8 expressions, 3 gazes and 5 cameras."""

from fer.core.errors import UserError
from fer.core.samples import Problem, Sample, Samples
from fer.core.wording import some
from fer.datasets.assembly import assemble, incomplete
from fer.datasets.labels import EMOTIONS, canonical
from fer.datasets.request import Request
from fer.datasets.stills import images, with_references
from fer.datasets.tree import Tree

_NAME = r"rafd(\d{3})_(\d+)_[a-z]+_[a-z]+_([a-z]+)_(left|frontal|right)"
_ANGLES, _GAZES = ("000", "045", "090", "135", "180"), ("left", "frontal", "right")
_BASIC = tuple(emotion for emotion in EMOTIONS if emotion != "contempt")
# The cameras (090 faces the model), gazes and classes that each protocol keeps.
PROTOCOLS = {
    "frontal": (("090",), _GAZES, EMOTIONS),
    "frontal-gaze": (("090",), ("frontal",), EMOTIONS),
    "7class": (("090",), _GAZES, _BASIC),
    "three-angles": (_ANGLES[1:4], _GAZES, EMOTIONS),
    "all": (_ANGLES, _GAZES, EMOTIONS),
}
_MODELS = 67


def read(request: Request) -> Samples:
    tree, problems = Tree(request.roots), list[Problem]()
    angles, gazes, classes = PROTOCOLS[request.protocol]
    example = "Rafd090_01_Caucasian_female_angry_frontal.jpg"
    found = images(tree, "RaFD", _NAME, example, request.input, problems)
    rows, everything = [], []
    for path, match in found.files:
        angle, model, label, gaze = match[1], int(match[2]), canonical(match[3]), match[4].lower()
        if label not in EMOTIONS:
            raise UserError(f"{path}: RaFD has no expression '{match[3]}'", "Restore its name.")
        everything.append(Sample(path.stem, path, label, f"{model:02}", "rafd"))
        if angle in angles and gaze in gazes and label in classes:
            rows.append(everything[-1])
    if not rows:
        cameras = some(sorted({match[1] for _, match in found.files}))
        raise UserError(
            f"the RaFD images under {some(tree.roots)} include none for {request.protocol}",
            f"They are from the cameras {cameras}. Pass --protocol all, or download camera 090.",
        )
    # The owners let users download a part, so nothing counts as missing.
    if len(rows) < (whole := _MODELS * len(angles) * len(gazes) * len(classes)):
        problems.append(incomplete(f"this is a part of RaFD, {len(rows)} of {whole} images"))
    rows = with_references(rows, everything, _place, problems)
    return assemble("rafd", request.protocol, found.input, classes, rows, problems)


def _place(sample: Sample) -> tuple[tuple[str, str], str]:
    """Return the model and camera, and the gaze."""
    return (sample.subject, sample.id[4:7]), sample.id.rpartition("_")[2].lower()
