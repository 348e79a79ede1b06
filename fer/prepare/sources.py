"""Content digests of the samples' files. Every cache key and leakage check starts from these."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fer.core.cache import digest, entry_folder, read_checked, write_checked
from fer.core.errors import UnusableSample
from fer.core.files import numbered_frames
from fer.core.samples import Sample, Samples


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
    try:
        stats = [(os.fspath(path), path.stat()) for _, path in _files(sample)]
    except (OSError, UnusableSample):
        return "unreadable"
    return repr([(path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats])


def _content(sample: Sample) -> str:
    content = hashlib.sha256(sample.encoded or b"")
    try:
        for number, path in _files(sample):
            if number:
                content.update(str(number).encode())
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    content.update(block)
    except (OSError, UnusableSample):
        return digest("unreadable", sample.id)  # preparation names the cause
    return content.hexdigest()[:32]


def source_digests(samples: Samples) -> list[str]:
    """Return a digest of each sample's content. Files are read again only after they change."""
    if all(sample.encoded is not None for sample in samples):
        contents = [_content(sample) for sample in samples]
    else:
        stamps = digest([_stamp(sample) for sample in samples])
        memo = entry_folder("digests", digest([(s.path, s.id) for s in samples])) / "digests.json"
        stored = read_checked(memo)
        if stored and stored["stamps"] == stamps:
            contents = stored["contents"]
        else:
            with ThreadPoolExecutor(os.cpu_count() if samples.kind == "clip" else 1) as pool:
                contents = list(pool.map(_content, samples))
            write_checked(memo, {"stamps": stamps, "contents": contents})
    return [
        digest(content, sample.onset, sample.offset) if sample.is_clip else content
        for sample, content in zip(samples, contents, strict=True)
    ]
