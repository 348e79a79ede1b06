"""The composite corpora of the Micro-Expression Grand Challenges of 2018 and 2019."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fer.core.samples import Input, Problem, Samples
from fer.datasets import casme2, samm, smic
from fer.datasets.clips import combine
from fer.datasets.events import OBJECTIVE
from fer.datasets.tree import Tree

_UNOPENED = "|".join(corpus.LAYOUT.unopened for corpus in (casme2, samm, smic))


def read_2019(roots: Sequence[Path], protocol: str, input: Input | None) -> Samples:
    tree = Tree(roots, _UNOPENED)
    parts = (
        casme2.clips(tree, "megc2019", input),
        smic.clips(tree, "hs", input),
        samm.clips(tree, "3class", input),
    )
    return _counted(combine("megc2019", protocol, input, smic.CLASSES, *parts), 442)


def read_2018(roots: Sequence[Path], protocol: str, input: Input | None) -> Samples:
    tree = Tree(roots, _UNOPENED)
    parts = (casme2.clips(tree, "objective", input), samm.clips(tree, "objective", input))
    return _counted(combine("megc2018", protocol, input, OBJECTIVE.values(), *parts), 253)


def _counted(samples: Samples, official: int) -> Samples:
    if len(samples) == official:
        return samples
    note = Problem("note", f"these {len(samples)} clips are not the challenge's {official}")
    return replace(samples, problems=(*samples.problems, note))
