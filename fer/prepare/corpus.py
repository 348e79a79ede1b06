"""A whole corpus to cached arrays, in parallel, with every failure named."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from joblib import cpu_count

from fer.core.arrays import Arrays
from fer.core.cache import Chunk, cached_rows, digest
from fer.core.errors import NoFace, UnusableSample, UserError
from fer.core.progress import log, progress
from fer.core.recipe import Recipe
from fer.core.samples import Problem, Sample, Samples
from fer.core.threads import map_ahead
from fer.prepare.clips import prepare_clip
from fer.prepare.detectors import detector_key
from fer.prepare.flow import read_flow_map
from fer.prepare.sources import source_digests
from fer.prepare.stills import prepare_still

# Past this share of samples without a face, the input or the detector is wrong for the corpus.
MOST_WITHOUT_FACE = 0.1


@dataclass(frozen=True)
class PreparedCorpus:
    """A corpus under one or more recipes. Every array has a row for each of `samples`.

    Attributes:
        usable: The rows that every recipe could prepare, so that all methods see the same samples.
        problems: The reader's and preparation's.
        digests: (rows, 1 + recipes) 64-bit digests of each source and of its prepared rows. Two
            samples that share one are the same image.
    """

    samples: Samples
    arrays: dict[Recipe, Arrays]
    usable: np.ndarray
    problems: list[Problem]
    digests: np.ndarray


def prepare_sample(sample: Sample, recipe: Recipe) -> tuple[np.ndarray, list[Problem]]:
    """Prepare one sample. Training and prediction both come through here."""
    if recipe.input == "flow":
        return read_flow_map(sample, recipe), []
    if sample.is_clip:
        return prepare_clip(sample, recipe)
    return prepare_still(sample, recipe), []


def _prepare_chunk(samples: Sequence[Sample], recipe: Recipe) -> Chunk:
    rows = np.zeros((len(samples), *recipe.shape), recipe.dtype)
    notes = []
    for row, sample in zip(rows, samples, strict=True):
        try:
            row[...], problems = prepare_sample(sample, recipe)
        except UnusableSample as error:
            kind = "no-face" if isinstance(error, NoFace) else "unusable"
            problems = [Problem(kind, "; ".join(error.args))]  # type: ignore[arg-type]
        # A featureless row, such as zero flow, says nothing about which sample it came from.
        content = hashlib.sha256(row.data).hexdigest()[:16] if row.min() < row.max() else None
        notes.append([content, [(problem.kind, problem.message) for problem in problems]])
    return rows, notes


def _prepare(samples: Samples, recipe: Recipe, sources: list[str]) -> tuple[Arrays, list]:
    detector = detector_key(recipe.detector) if recipe.input == "photos" else None
    key = digest(
        cv2.__version__,
        {**recipe.model_dump(), "detector": detector},
        sources,
        [(sample.apex, sample.fps) for sample in samples] if samples.kind == "clip" else None,
    )
    chunk_size = 2 if samples.kind == "clip" else 16 if recipe.input == "photos" else 256
    # Small ready-made images spend their time in Python, where threads only get in the way.
    threads = cpu_count() if samples.kind == "clip" or recipe.input == "photos" else 1

    def compute(chunks: Sequence[range]) -> Iterator[Chunk]:
        parts = (samples.rows[chunk.start : chunk.stop] for chunk in chunks)
        opencv_threads = cv2.getNumThreads()
        cv2.setNumThreads(1)
        try:
            with progress("preparing", sum(map(len, chunks)), "sample") as bar:
                for chunk in map_ahead(partial(_prepare_chunk, recipe=recipe), parts, threads):
                    bar.update(len(chunk[0]))
                    yield chunk
        finally:
            cv2.setNumThreads(opencv_threads)

    shape = (len(samples), *recipe.shape)
    data, notes = cached_rows("faces", key, shape, recipe.dtype, chunk_size, compute)
    return Arrays(data, recipe, key), [note for chunk in notes for note in chunk]


def prepare_corpus(
    samples: Samples, recipes: Iterable[Recipe], sources: list[str] | None = None
) -> PreparedCorpus:
    """Prepare, or reopen, the corpus under each recipe. Failures become problems.

    Args:
        sources: The result of `source_digests`, if the caller has it.
    """
    sources = sources or source_digests(samples)
    arrays, failed, problems = {}, set(), list(samples.problems)
    digests = [[int(source[:16], 16) for source in sources]]
    for recipe in dict.fromkeys(recipes) if len(samples) else ():
        arrays[recipe], notes = _prepare(samples, recipe, sources)
        digests.append([int((n[0] or s)[:16], 16) for n, s in zip(notes, sources, strict=True)])
        for row, (_, found) in enumerate(notes):
            if row not in failed:
                problems += [Problem(kind, text, samples.rows[row].id) for kind, text in found]
            if any(kind in ("unusable", "no-face") for kind, _ in found):
                failed.add(row)
    usable = np.setdiff1d(np.arange(len(samples)), sorted(failed))
    unique = list(dict.fromkeys(problems))
    return PreparedCorpus(samples, arrays, usable, unique, np.array(digests, np.uint64).T)


def require_usable(corpus: PreparedCorpus, skip_unusable: bool) -> None:
    """Stop on samples that can't be used, or else name those that are left out."""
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
            *faceless[:20],
            "If these are cropped faces or flow maps, pass --input faces or --input flow.",
            "Otherwise try --set detector=yunet, or pass --skip-unusable to go on without them.",
        )
    if not len(corpus.usable):
        raise UserError(f"{name} has no usable sample", "Run `fer check` to see why.")
    for problem in unusable + faceless:
        log.warning("warning: left out, %s", problem)
    others = Counter(p.kind for p in corpus.problems if p.kind in ("corrected", "estimated-apex"))
    for kind, count in others.items():
        log.info("%s: %d samples; `fer check` and the report list them", kind, count)
