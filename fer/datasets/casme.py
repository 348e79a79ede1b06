"""CASME (Yan et al., 2013): about 190 micro-expressions, of which one clip may hold several."""

from collections import Counter
from dataclasses import replace

from fer.core.samples import Problem, Samples
from fer.core.wording import some
from fer.datasets import casme2, events
from fer.datasets.clips import Clips, combine, find_copies, gather
from fer.datasets.events import Event
from fer.datasets.request import Request
from fer.datasets.tree import Tree

LAYOUT = replace(
    casme2.LAYOUT,
    name="casme",
    title="CASME",
    example="sub01/EP01_12/EP01_12-73.jpg",
    fps=60,
    foreign=r"(reg_)?img",
)
_LABELS = ("tense", "disgust", "repression", "surprise", "happiness", "sadness", "contempt", "fear")
PROTOCOLS = {"4class": events.kept(*_LABELS[:4]), "all": events.kept(*_LABELS)}
# Corrections that MEB (Varanka et al., 2023) derived from the frame folders, keyed by the clip and
# the sheet's wrong onset.
_RIGHT_FRAMES = {
    ("sub03/EP07_1", 83): {"onset": 100, "apex": 120, "offset": 149},
    ("sub03/EP09_3", 81): {"onset": 101, "apex": 110, "offset": 119},
    ("sub03/EP09_4", 102): {"onset": 57, "apex": 65, "offset": 74},
}
# These clips end at these frames, although the sheet has an event that runs past them.
_RIGHT_OFFSETS = {"sub06/EP02_5": 40, "sub13/EP08_5": 142}


def read(request: Request) -> Samples:
    found = clips(Tree(request.roots, LAYOUT.unopened), request)
    return combine(LAYOUT.name, request, PROTOCOLS[request.protocol].values(), found)


def clips(tree: Tree, request: Request) -> Clips:
    problems: list[Problem] = []
    sheet = tree.sheet(
        "CASME coding sheet", "CASME-coded-*.xls", r"casme[1i]?(?:cod(?:ed|ing)(.*))?", problems
    )
    # The original sheet's spellings are unconfirmed, so an unknown label is reported, not refused.
    coded = list(dict.fromkeys(casme2.coded_events(sheet, labels=None)))
    coded = [replace(e, label="contempt") if e.label == "comtempt" else e for e in coded]  # sic
    if odd := [f"{event.id} ({event.label})" for event in coded if event.label not in _LABELS]:
        problems.append(Problem("note", f"left out for an unknown label: {some(odd)}"))
    counts = Counter(event.id for event in coded)
    listed = [_mended(event, counts[event.id] > 1, problems) for event in coded]
    wanted = events.select(listed, PROTOCOLS[request.protocol])
    return gather(find_copies(tree, LAYOUT, request), LAYOUT, wanted, listed, problems)


def _mended(event: Event, shares_clip: bool, problems: list[Problem]) -> Event:
    clip, onset, offset = event.id, event.onset or 0, event.offset or 0
    if shares_clip:
        event = replace(event, id=f"{clip}@{onset}")
    if right := _RIGHT_FRAMES.get((clip, onset)):
        return events.corrected(event, problems, "the folder holds those frames", **right)
    if onset < _RIGHT_OFFSETS.get(clip, 0) < offset:
        return events.corrected(
            event, problems, "the frames end there", offset=_RIGHT_OFFSETS[clip]
        )
    return event
