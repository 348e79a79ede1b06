"""A whole corpus to cached arrays, in parallel, with every failure named."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import cv2
import numpy as np
from joblib import cpu_count

from fer.core.arrays import Arrays
from fer.core.cache import digest
from fer.core.errors import NoFace, UnusableSample, UserError
from fer.core.progress import log, progress
from fer.core.recipe import Recipe
from fer.core.row_cache import NotedBatch, batches, cached_noted_rows, cached_rows
from fer.core.samples import Problem, Sample, Samples
from fer.core.threads import map_ahead
from fer.prepare.clips import prepare_clip
from fer.prepare.detectors import detector_key
from fer.prepare.flow import read_flow_map
from fer.prepare.hashes import HASHES_SHAPE, gives_hashed_crop, sample_hashes
from fer.prepare.sources import file_digests, source_digests
from fer.prepare.stills import prepare_still, sample_name

# Past this share of samples without a face, the input or the detector is wrong for the corpus.
MOST_WITHOUT_FACE = 0.5
_MOST_NAMED = 20
_VALUES_AT_ONCE = 8 << 20

T = TypeVar("T")


@dataclass(frozen=True)
class PreparedCorpus:
    """A corpus under one or more recipes. Every array has a row for each of `samples`.

    Attributes:
        usable: The rows that every recipe could prepare, so that all methods see the same samples.
        faceless: The rows that could be read, but in which no face was found.
        problems: The reader's and preparation's.
        sources: A digest of each sample's files.
    """

    samples: Samples
    arrays: dict[Recipe, Arrays]
    usable: np.ndarray
    faceless: np.ndarray
    problems: list[Problem]
    sources: list[str]

    @cached_property
    def digests(self) -> np.ndarray:
        """(rows, 1 + recipes) digests of each sample's files and of its prepared rows.

        Two samples that share one are the same image.
        """
        files = np.array([int(source[:16], 16) for source in self.sources], np.uint64)
        rows = [_row_digests(arrays) for arrays in self._own_arrays]
        return np.stack([files, *(np.where(row, row, files) for row in rows)], axis=1)

    @cached_property
    def hashes(self) -> np.ndarray:
        """Each sample's perceptual hashes, by which resized or recompressed copies are known."""
        hashes = np.zeros((len(self.samples), *HASHES_SHAPE), np.uint64)
        # Perceptual hashes can't tell a recompressed flow map from an unrelated one.
        if self.samples.kind != "flow":
            found = _hashes(self.samples, self._own_arrays, self.sources)
            hashes[self.usable] = found[self.usable]
        return hashes

    @property
    def _own_arrays(self) -> list[Arrays]:
        """Further views are left out, since samples may share one, such as a neutral face."""
        return [arrays for recipe, arrays in self.arrays.items() if not recipe.source]

    def counted(self, skip_unusable: bool) -> np.ndarray:
        """Return the rows that a split divides. A test sample without a face is an error."""
        return self.usable if skip_unusable else np.union1d(self.usable, self.faceless)


def prepare_sample(sample: Sample, recipe: Recipe) -> tuple[np.ndarray, list[Problem]]:
    """Prepare one sample. Training and prediction both come through here."""
    if recipe.source and recipe.source not in sample.views:
        raise UnusableSample(f"{sample_name(sample)} has no view '{recipe.source}'")
    sample = _viewed(sample, recipe)
    if recipe.input == "flow":
        return read_flow_map(sample, recipe), []
    if sample.is_clip:
        return prepare_clip(sample, recipe)
    return prepare_still(sample, recipe), []


def _viewed(sample: Sample, recipe: Recipe) -> Sample:
    return sample.views.get(recipe.source, sample)


def _prepare_batch(samples: Samples, recipe: Recipe, positions: np.ndarray) -> NotedBatch:
    rows, notes = np.zeros((len(positions), *recipe.shape), recipe.dtype), {}
    for at, sample in enumerate(samples.rows[position] for position in positions):
        try:
            rows[at], problems = prepare_sample(sample, recipe)
        except UnusableSample as error:
            kind = "no-face" if isinstance(error, NoFace) else "unusable"
            problems = [Problem(kind, "; ".join(error.args))]  # type: ignore[arg-type]
        if problems:
            # A copy of this file under another name shares the cached row, so the messages are
            # stored without the file's name.
            name = sample_name(_viewed(sample, recipe))
            notes[at] = [
                (p.kind, p.message.startswith(name), p.message.removeprefix(name)) for p in problems
            ]
    return rows, notes


def _in_parallel(
    title: str, samples: Samples, work: Callable[[np.ndarray], T], positions: np.ndarray
) -> Iterator[T]:
    """Yield what `work` makes of each batch of these positions, in order."""
    size = 2 if samples.kind == "clip" else 16 if samples.input == "photos" else 256
    # Small ready-made images spend their time in Python, where threads only get in the way.
    threads = cpu_count() if samples.kind == "clip" or samples.input == "photos" else 1
    parts, opencv_threads = batches(positions, size), cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with progress(title, len(positions), "sample") as bar:
            for part, result in zip(parts, map_ahead(work, parts, threads), strict=True):
                bar.update(len(part))
                yield result
    finally:
        cv2.setNumThreads(opencv_threads)


def _recipe_key(recipe: Recipe) -> str:
    detector = detector_key(recipe.detector) if recipe.input == "photos" else None
    return digest(cv2.__version__, {**recipe.model_dump(), "detector": detector})


def _prepare(
    samples: Samples, recipe: Recipe, sources: list[str]
) -> tuple[Arrays, dict[int, list[Problem]]]:
    """Return the prepared rows, and the problems of those that have any."""
    key = _recipe_key(recipe)
    if recipe.source:
        # The key of a view's row depends on that view alone, so samples that share one share it.
        viewed = [_viewed(sample, recipe) for sample in samples]
        sources = [
            source if recipe.source in sample.views else digest("no view", sample.id)
            for sample, source in zip(samples, file_digests(viewed), strict=True)
        ]
    else:
        viewed = list(samples.rows)
    keys = [
        key[:16] + (digest(source, sample.apex, sample.fps) if sample.is_clip else source)
        for sample, source in zip(viewed, sources, strict=True)
    ]
    compute = partial(_in_parallel, "preparing", samples, partial(_prepare_batch, samples, recipe))
    data, notes = cached_noted_rows("faces", key, keys, recipe.shape, recipe.dtype, compute)
    problems = {}
    for row, found in notes.items():
        sample = samples.rows[row]
        problems[row] = [
            Problem(kind, sample_name(viewed[row]) * named + text, sample.id)
            for kind, named, text in found
        ]
    return Arrays(data, recipe, keys), problems


def _row_digests(arrays: Arrays) -> np.ndarray:
    """Return a digest of each prepared row; 0 for a featureless one, such as zero flow."""

    def compute(positions: np.ndarray) -> Iterator[np.ndarray]:
        for part in batches(positions, -(-_VALUES_AT_ONCE // math.prod(arrays.recipe.shape))):
            digests = [
                int.from_bytes(hashlib.sha256(row.data).digest()[:8]) * bool(row.min() < row.max())
                for row in arrays.data[part]
            ]
            yield np.array(digests, np.uint64)

    assert arrays.keys is not None
    return cached_rows("digests", _recipe_key(arrays.recipe), arrays.keys, (), "u8", compute)[:]


def _hashes(samples: Samples, arrays: Iterable[Arrays], sources: list[str]) -> np.ndarray:
    fitting = (one for one in arrays if gives_hashed_crop(one.recipe))
    crops = next(fitting, None) if samples.kind == "still" else None

    def work(positions: np.ndarray) -> np.ndarray:
        rows = [None] * len(positions) if crops is None else crops.data[positions]
        pairs = zip(positions, rows, strict=True)
        return np.stack([sample_hashes(samples.rows[at], samples.input, row) for at, row in pairs])

    key = digest(_recipe_key(crops.recipe if crops else Recipe(input=samples.input)), bool(crops))
    compute = partial(_in_parallel, "hashing", samples, work)
    return cached_rows("digests", key, sources, HASHES_SHAPE, "u8", compute)[:]


def prepare_corpus(
    samples: Samples, recipes: Iterable[Recipe], sources: list[str] | None = None
) -> PreparedCorpus:
    """Prepare, or reopen, the corpus under each recipe. Failures become problems.

    Args:
        sources: The result of `source_digests`, if the caller has it.
    """
    sources = sources or source_digests(samples)
    arrays, problems = {}, list(samples.problems)
    failed: dict[int, str] = {}
    for recipe in dict.fromkeys(recipes) if len(samples) else ():
        arrays[recipe], found = _prepare(samples, recipe, sources)
        for row in sorted(found.keys() - failed.keys()):
            problems += found[row]
            if (kind := found[row][0].kind) in ("unusable", "no-face"):
                failed[row] = kind
    usable = np.setdiff1d(np.arange(len(samples)), sorted(failed))
    faceless = np.array(sorted(row for row, kind in failed.items() if kind == "no-face"), int)
    unique = list(dict.fromkeys(problems))
    return PreparedCorpus(samples, arrays, usable, faceless, unique, sources)


def require_usable(corpus: PreparedCorpus, skip_unusable: bool) -> None:
    """Stop on samples that can't be used, or else name them."""
    unusable = [problem for problem in corpus.problems if problem.kind == "unusable"]
    faceless = [problem for problem in corpus.problems if problem.kind == "no-face"]
    name = corpus.samples.name
    if unusable and not skip_unusable:
        raise UserError(
            f"{name}: {len(unusable)} of the samples can't be read",
            *unusable,
            *faceless,
            "Restore those files, or pass --skip-unusable to go on without them.",
        )
    if len(faceless) > MOST_WITHOUT_FACE * len(corpus.samples) and not skip_unusable:
        raise UserError(
            f"{name}: no face was found in {len(faceless)} of {len(corpus.samples)} samples",
            *faceless[:_MOST_NAMED],
            "If these are cropped faces or flow maps, pass --input faces or --input flow.",
            "Otherwise try --set detector=yunet, or pass --skip-unusable to go on without them.",
        )
    if not len(corpus.usable):
        raise UserError(f"{name} has no usable sample", "Run `fer check` to see why.")
    lost = unusable + faceless
    for problem in lost[:_MOST_NAMED]:
        outcome = "left out" if skip_unusable else "not trained on, and an error where tested"
        log.warning("warning: %s, %s", outcome, problem)
    if (more := len(lost) - _MOST_NAMED) > 0:
        log.warning("warning: and %d more; `fer check` and the report list them", more)
    others = Counter(p.kind for p in corpus.problems if p.kind in ("corrected", "estimated-apex"))
    for kind, count in others.items():
        log.info("%s: %d samples; `fer check` and the report list them", kind, count)
