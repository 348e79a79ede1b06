"""CD6ME (Varanka et al., 2023): the action units of six corpora, each left out in turn."""

from dataclasses import replace

from fer.core.samples import Samples
from fer.datasets import casme, casme2, casme3, fourdme, mmew, samm
from fer.datasets.assembly import note_count
from fer.datasets.clips import Clips, combine
from fer.datasets.request import Request
from fer.datasets.tree import Tree

_PARTS = {
    casme: "all",
    casme2: "all",
    samm: "all",
    fourdme: "all",
    mmew: "7class",
    casme3: "7class",
}


def read(request: Request) -> Samples:
    tree = Tree(request.roots, "|".join(corpus.LAYOUT.unopened for corpus in _PARTS))
    parts = [
        _prefixed(corpus.LAYOUT.name, corpus.clips(tree, replace(request, protocol=protocol)))
        for corpus, protocol in _PARTS.items()
    ]
    samples = combine("cd6me", request, (), *parts)
    problems = (*samples.problems, *note_count("CD6ME", samples.rows, 2031))
    return replace(samples, problems=problems, default_split="cross-dataset")


def _prefixed(name: str, part: Clips) -> Clips:
    """CASME and CASME II have clips of the same name, so each id begins with its corpus."""
    rows = [replace(sample, id=f"{name}/{sample.id}") for sample in part.rows]
    problems = [replace(p, sample=p.sample and f"{name}/{p.sample}") for p in part.problems]
    return replace(part, rows=rows, problems=problems)
