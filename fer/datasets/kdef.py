"""KDEF (Lundqvist et al., 1998): 70 people, each photographed twice from five angles."""

from fer.core.samples import Problem, Sample, Samples
from fer.datasets.assembly import assemble, note_count
from fer.datasets.request import Request
from fer.datasets.stills import images, with_references
from fer.datasets.tree import Tree

_ANGLES = ("S", "HL", "HR", "FL", "FR")
PROTOCOLS = {"frontal": _ANGLES[:1], "three-angles": _ANGLES[:3], "all": _ANGLES}
_CLASSES = {
    **{"NE": "neutral", "HA": "happiness", "SU": "surprise", "SA": "sadness"},
    **{"AN": "anger", "DI": "disgust", "AF": "fear"},
}
_MISNAMED = {"AF31V": "AF31SAHL", "AM31H": "AM31SUHR"}
_NAME = rf"(?:[AB][FM]\d\d(?:{'|'.join(_CLASSES)})(?:{'|'.join(_ANGLES)})|{'|'.join(_MISNAMED)})"
_PER_ANGLE = 980


def read(request: Request) -> Samples:
    problems: list[Problem] = []
    found = images(Tree(request.roots), "KDEF", _NAME, "AF01/AF01ANS.JPG", request.input, problems)
    files = {path.stem.upper(): path for path, _ in found.files}
    for wrong, right in _MISNAMED.items():
        if (path := files.pop(wrong, None)) and right not in files:
            files[right] = path
            if right[6:] in PROTOCOLS[request.protocol]:
                problems.append(Problem("corrected", f"its file is misnamed {path.name}", right))
    # The first letter is the session: AF01 and BF01 are one person.
    rows = [
        Sample(name, path, _CLASSES[name[4:6]], name[1:4], "kdef")
        for name, path in sorted(files.items())
        if name[6:] in PROTOCOLS[request.protocol]
    ]
    rows = with_references(rows, rows, lambda s: ((s.subject, s.id[6:]), s.id[0]), problems)
    problems += note_count("KDEF", rows, _PER_ANGLE * len(PROTOCOLS[request.protocol]))
    return assemble("kdef", request.protocol, found.input, _CLASSES.values(), rows, problems)
