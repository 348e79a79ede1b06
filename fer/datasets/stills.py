"""Finding the images of a corpus of stills by their names."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fer.core.files import IMAGE_SUFFIXES
from fer.core.recipe import REFERENCE
from fer.core.samples import Input, Problem, Sample
from fer.core.wording import some
from fer.datasets.tree import Tree

IMAGE = f"(?:{'|'.join(re.escape(suffix) for suffix in sorted(IMAGE_SUFFIXES))})"


@dataclass(frozen=True)
class Images:
    """One file for each name, with the match of that name, in the order of the names."""

    files: list[tuple[Path, re.Match[str]]]
    input: Input


def images(
    tree: Tree, title: str, stem: str, example: str, input: Input | None, problems: list[Problem]
) -> Images:
    """Return the images whose stem matches: the raw ones, or the cropped ones for `faces`.

    A second copy of an image is left out, since it would count twice.
    """
    by_kind: dict[bool, list[tuple[Path, re.Match[str]]]] = {False: [], True: []}
    for path, match in tree.files(stem + IMAGE):
        by_kind[tree.is_cropped(path.parent)].append((path, match))
    cropped = bool(by_kind[True]) and (input == "faces" or not by_kind[False])
    if not by_kind[cropped]:
        raise tree.lacks(f"{title} images", example)
    first: dict[str, tuple[Path, re.Match[str]]] = {}
    for path, match in by_kind[cropped]:
        first.setdefault(path.stem.lower(), (path, match))
    folders = {path.parent for path, _ in first.values()}
    if cropped or by_kind[True] or len(first) < len(by_kind[cropped]):
        kind = "cropped" if cropped else "raw"
        problems.append(Problem("note", f"{title} images: {kind}, from {some(sorted(folders), 3)}"))
    if near := [
        name
        for folder in sorted(folders)
        for name in tree.listing[folder]
        if re.fullmatch(f".*{IMAGE}", name, re.I) and not re.fullmatch(stem + IMAGE, name, re.I)
    ]:
        problems.append(Problem("note", f"not read, as {title} has no such names: {some(near)}"))
    files = [first[name] for name in sorted(first)]
    return Images(files, input or ("faces" if cropped else "photos"))


def with_references(
    rows: Sequence[Sample],
    everything: Iterable[Sample],
    place: Callable[[Sample], tuple[Hashable, str]],
    problems: list[Problem],
) -> list[Sample]:
    """Give each sample a neutral photo of the same person from the next take.

    A neutral photo that was its own reference would give its label away.

    Args:
        place: Returns what a sample must share with its reference, such as the person and the
            camera, and the name of the sample's take.
    """
    neutral: dict[Hashable, dict[str, Sample]] = defaultdict(dict)
    for sample in everything:
        if sample.label == "neutral":
            group, take = place(sample)
            neutral[group][take] = sample
    referenced, own = [], 0
    for sample in rows:
        group, take = place(sample)
        if takes := neutral.get(group):
            reference = takes[min(takes, key=lambda other: (other <= take, other))]
            own += reference.id == sample.id
            sample = replace(sample, views={REFERENCE: reference})
        referenced.append(sample)
    if own:
        message = f"{own} neutral photos have no other take, so each is its own reference"
        problems.append(Problem("note", message))
    return referenced
