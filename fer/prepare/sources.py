"""Content digests of the samples' files. Every cache key and leakage check starts from these."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from joblib import cpu_count

from fer.core.cache import digest
from fer.core.errors import UnusableSample
from fer.core.files import numbered_frames
from fer.core.row_cache import batches, cached_rows
from fer.core.samples import Sample, Samples
from fer.core.threads import map_ahead


def _files(sample: Sample) -> list[tuple[int, Path]]:
    """Return the files that preparation may read, with their frame numbers."""
    if sample.encoded is not None:
        return []
    if not (sample.is_clip and sample.path.is_dir()):
        return [(0, sample.path)]
    frames = numbered_frames(sample.path)
    # A missing onset or offset frame is replaced by its nearest neighbour, which may lie outside.
    first = max((n for n in frames if sample.onset is not None and n <= sample.onset), default=-1)
    last = min(
        (n for n in frames if sample.offset is not None and n >= sample.offset), default=None
    )
    return [(n, path) for n, path in frames.items() if first <= n and (last is None or n <= last)]


def _stamp(sample: Sample) -> str:
    """Return what changes whenever the files do, without reading them."""
    if sample.encoded is not None:
        return _content(sample)
    try:
        stats = [(os.fspath(path), path.stat()) for _, path in _files(sample)]
    except (OSError, UnusableSample) as error:
        return repr([sample.id, str(error)])
    times = [(path, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats]
    return hashlib.sha256(repr(times).encode()).hexdigest()[:32]


def _content(sample: Sample) -> str:
    content = hashlib.sha256(sample.encoded or b"")
    try:
        for number, path in _files(sample):
            if number:
                content.update(str(number).encode())
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    content.update(block)
    except (OSError, UnusableSample) as error:  # preparation names the cause
        return digest(type(error).__name__, sample.id)
    return content.hexdigest()[:32]


def _remembered_contents(samples: Sequence[Sample]) -> list[str]:
    def read(positions: np.ndarray) -> np.ndarray:
        return np.array([_content(samples[at]) for at in positions], "S32")

    def compute(positions: np.ndarray) -> Iterator[np.ndarray]:
        size, threads = (8, cpu_count()) if samples[0].is_clip else (1024, 1)
        return map_ahead(read, batches(positions, size), threads)

    stamps = [_stamp(sample) for sample in samples]
    return cached_rows("digests", "files", stamps, (), "S32", compute)[:].astype(str).tolist()


def file_digests(samples: Sequence[Sample]) -> list[str]:
    """Return a digest of each sample's own files, which are read again only after they change."""
    if all(sample.encoded is not None for sample in samples):
        contents = [_content(sample) for sample in samples]
    else:
        contents = _remembered_contents(samples)
    return list(map(_part_digest, samples, contents))


def _part_digest(sample: Sample, content: str) -> str:
    """Tell apart the samples that are cut from one video."""
    if sample.is_clip:
        return digest(content, sample.onset, sample.offset)
    return content if sample.frame is None else digest(content, sample.frame)


def source_digests(samples: Samples) -> list[str]:
    """Return a digest of everything that each sample reads: its own files and its views'."""
    views = iter(file_digests([view for sample in samples for view in sample.views.values()]))
    return [
        digest(own, {name: (next(views), v.apex, v.fps) for name, v in sample.views.items()})
        if sample.views
        else own
        for sample, own in zip(samples, file_digests(samples.rows), strict=True)
    ]
