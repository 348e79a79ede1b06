"""The composite corpora of the Micro-Expression Grand Challenges of 2018 and 2019."""

from dataclasses import replace

from fer.core.samples import Samples
from fer.datasets import casme2, samm, smic
from fer.datasets.assembly import note_count
from fer.datasets.clips import combine
from fer.datasets.events import OBJECTIVE
from fer.datasets.request import Request
from fer.datasets.tree import Tree

_UNOPENED = "|".join(corpus.LAYOUT.unopened for corpus in (casme2, samm, smic))


def read_2019(request: Request) -> Samples:
    tree = Tree(request.roots, _UNOPENED)
    parts = (
        casme2.clips(tree, replace(request, protocol="megc2019")),
        smic.clips(tree, replace(request, protocol="hs")),
        samm.clips(tree, replace(request, protocol="3class")),
    )
    return _counted(combine("megc2019", request, smic.CLASSES, *parts), 442)


def read_2018(request: Request) -> Samples:
    tree = Tree(request.roots, _UNOPENED)
    parts = (casme2.clips(tree, request), samm.clips(tree, request))
    return _counted(combine("megc2018", request, OBJECTIVE.values(), *parts), 253)


def _counted(samples: Samples, official: int) -> Samples:
    missed = note_count("the challenge", samples.rows, official)
    return replace(samples, problems=(*samples.problems, *missed))
