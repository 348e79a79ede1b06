"""SMIC (Li et al., 2013): micro-expression clips from three cameras, labelled by their folders."""

import re
from dataclasses import replace
from pathlib import Path

from fer.core.errors import UserError
from fer.core.samples import Problem, Samples
from fer.core.wording import some
from fer.datasets.assembly import incomplete, is_synthetic
from fer.datasets.clips import Clips, Layout, all_copies, combine, frame_trees, gather, of_one_kind
from fer.datasets.events import Event, Key, key
from fer.datasets.request import Request
from fer.datasets.tree import Tree

LAYOUT = Layout(
    "smic",
    "SMIC",
    example="HS/s1/micro/negative/s1_ne_01/image559740.bmp",
    fps=100,
    folder=r"/s(?:ub)?(\d+)/(?:micro/)?(negative|positive|surprise|non_micro)/([^/]+)",
    unopened=r"s\d+_(ne|po|sur|n)_?\d+",
)
CLASSES = ("negative", "positive", "surprise")
_CAMERAS = ("hs", "vis", "nir")
PROTOCOLS = (*_CAMERAS, "3class", *(f"{camera}-detection" for camera in _CAMERAS))
# The high-speed camera's negative, positive and surprise clips, by subject. No sheet lists them.
_HS_COUNTS = {
    **{1: (3, 2, 1), 2: (0, 1, 5), 3: (22, 11, 6), 4: (10, 4, 5), 5: (1, 0, 1), 6: (2, 0, 2)},
    **{8: (9, 4, 0), 9: (0, 1, 3), 11: (3, 3, 1), 12: (0, 8, 1), 13: (0, 10, 0), 14: (3, 2, 5)},
    **{15: (1, 1, 2), 18: (2, 0, 5), 19: (0, 1, 1), 20: (14, 3, 5)},
}
_HS_CLIPS = [
    key(subject, label, f"s{subject}_{code}_{number:02}")
    for subject, counts in _HS_COUNTS.items()
    for label, code, count in zip(CLASSES, ("ne", "po", "sur"), counts, strict=True)
    for number in range(1, count + 1)
]
_SLOW_CAMERA_CLIPS = 71


def read(request: Request) -> Samples:
    found = clips(Tree(request.roots, LAYOUT.unopened), request)
    classes = ("micro", "non_micro") if request.protocol.endswith("detection") else CLASSES
    return combine(LAYOUT.name, request, classes, found)


def clips(tree: Tree, request: Request) -> Clips:
    protocol = request.protocol
    camera, _, detection = protocol.replace("3class", "hs").partition("-")
    layout = replace(LAYOUT, title=f"SMIC-{camera.upper()}", fps=100 if camera == "hs" else 25)
    # No sheet lists SMIC's clips, but those of the high-speed camera are known.
    if not (request.need_files or detection or camera != "hs" or frame_trees(tree, LAYOUT)):
        return gather([], layout, [_event(clip) for clip in _HS_CLIPS], (), ())
    copies = all_copies(tree, LAYOUT)
    cameras = {_camera(copy.top) for copy in copies}
    if camera not in cameras:
        raise UserError(
            f"no {layout.title} frames under {some(tree.roots)}",
            f"It has other cameras: pass --protocol {' or '.join(sorted(cameras))}.",
        )
    copies = of_one_kind([copy for copy in copies if _camera(copy.top) == camera], request.input)
    copies = [replace(c, folders={_unpadded(k): p for k, p in c.folders.items()}) for c in copies]
    found = {key for copy in copies for key in copy.folders}
    micro = {key for key in found if key[1] in CLASSES}
    problems: list[Problem] = []
    if not is_synthetic([copies[0].top]):
        micro = _expected(micro, camera, problems)
    wanted = micro | {key for key in found if detection and key[1] not in CLASSES}
    events = [_event(key) for key in sorted(wanted, key=lambda key: (int(key[0]), *key[1:]))]
    if detection:
        events = [replace(e, label="micro") if e.label in CLASSES else e for e in events]
    return gather(
        copies if request.need_files else [], layout, events, map(_event, found), problems
    )


def _camera(top: Path) -> str:
    """Return the camera that the nearest folder above the subjects names."""
    for part in reversed(top.parts):
        if match := re.fullmatch(r"(?:smic.*?[^a-z])?(hs|vis|nir)(?:[^a-z].*)?", part.lower()):
            return match[1]
    return "hs"


def _unpadded(folder: Key) -> Key:
    return (*folder[:2], re.sub(r"^s0+(?=\d)", "s", folder[2]))


def _event(folder: Key) -> Event:
    number, label, clip = folder
    is_unique = re.fullmatch(rf"s{number}_({label[:2]}_|sur_|n_?)\d+", clip)
    subject = f"s{int(number):02}"
    return Event(clip if is_unique else f"{subject}/{label}/{clip}", subject, label, (folder,))


def _expected(found: set[Key], camera: str, problems: list[Problem]) -> set[Key]:
    """Return the published clips, unless this is some other corpus in the same layout."""
    published = set(_HS_CLIPS)
    if camera == "hs" and found <= published:
        return published
    if camera == "hs" and found > published:
        extra = some(sorted(key[2] for key in found - published))
        problems.append(Problem("note", f"left out, as they are not clips of SMIC: {extra}"))
        return published
    if camera == "hs" or len(found) != _SLOW_CAMERA_CLIPS:
        count = len(published) if camera == "hs" else _SLOW_CAMERA_CLIPS
        message = f"these {len(found)} clips are not the {count} of SMIC-{camera.upper()}"
        problems.append(incomplete(message))
    return found
