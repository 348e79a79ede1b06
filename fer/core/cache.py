"""The cache of prepared faces and features: keyed by content, checked on opening, resumable."""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from fer.core.files import write_text
from fer.core.version import __version__

# Raise this when a detector, preparation step, feature or spotter changes its output.
STEPS_VERSION = 1

Chunk = tuple[np.ndarray, Any]


def digest(*parts: object) -> str:
    """Return a key for plain, JSON-like values."""
    text = json.dumps(parts, sort_keys=True, default=os.fspath)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def cache_folder() -> Path:
    """Return the folder of entries. It holds faces, so only its owner may read it.

    It lies inside `FER_CACHE_DIR`, so that clearing it never touches a user's own files there.
    """
    folder = Path(os.environ.get("FER_CACHE_DIR") or user_cache_path("fer-lab")) / "fer-entries"
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def entry_folder(name: str, key: str) -> Path:
    """Return the folder of one entry; `name` is what `fer cache` shows."""
    folder = cache_folder() / f"{name}-{digest(key, __version__, STEPS_VERSION)}"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def read_checked(path: Path) -> Any:
    """Return what `write_checked` stored, or None if it is missing or damaged."""
    try:
        checksum, value = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError, TypeError):
        return None
    return value if checksum == digest(value) else None


def write_checked(path: Path, value: object) -> None:
    """Store a plain value atomically, with a checksum."""
    write_text(path, json.dumps([digest(value), value]))


def cached_rows(
    name: str,
    key: str,
    shape: tuple[int, ...],
    dtype: np.dtype,
    chunk_size: int,
    compute: Callable[[Sequence[range]], Iterable[Chunk]],
) -> tuple[np.ndarray, list[Any]]:
    """Return a memory-mapped array and each chunk's notes, computing only what is lacking.

    A chunk counts as stored once its checksum is, so a kill, a full disk or later damage costs
    only the chunks concerned.

    Args:
        shape: Of the whole array, with the rows first.
        compute: Given ranges of rows, yields each one's array and plain notes, in order.
    """
    folder = entry_folder(name, key)
    path = folder / "rows.bin"
    row_bytes = int(np.prod(shape[1:])) * dtype.itemsize
    chunks = [range(at, min(at + chunk_size, shape[0])) for at in range(0, shape[0], chunk_size)]
    notes: dict[range, Any] = {}
    with FileLock(folder / "lock"):
        path.touch(mode=0o600)
        # Plain writes, because a full disk under a writable mapping kills the process.
        with path.open("r+b") as file:
            for chunk in chunks:
                if stored := read_checked(folder / f"{chunk.start}.json"):
                    file.seek(chunk.start * row_bytes)
                    if zlib.crc32(file.read(len(chunk) * row_bytes)) == stored["crc"]:
                        notes[chunk] = stored["notes"]
            lacking = [chunk for chunk in chunks if chunk not in notes]
            for chunk, (rows, note) in zip(
                lacking, compute(lacking) if lacking else (), strict=True
            ):
                content = np.ascontiguousarray(rows, dtype).reshape(len(chunk), *shape[1:]).data
                file.seek(chunk.start * row_bytes)
                file.write(content)
                file.flush()
                record = {"crc": zlib.crc32(content), "notes": note}
                write_checked(folder / f"{chunk.start}.json", record)
                notes[chunk] = json.loads(json.dumps(note))
    return np.memmap(path, dtype, mode="r", shape=shape), [notes[chunk] for chunk in chunks]


def cache_usage() -> dict[str, list[int]]:
    """Return the bytes of each entry, by kind."""
    usage: dict[str, list[int]] = {}
    for entry in sorted(cache_folder().glob("*/")):
        size = sum(file.stat().st_size for file in entry.iterdir())
        usage.setdefault(entry.name.rpartition("-")[0], []).append(size)
    return usage


def clear_cache() -> None:
    """Remove every entry, waiting for any that a run is still writing."""
    for entry in cache_folder().glob("*/"):
        with FileLock(entry / "lock"):
            for file in entry.iterdir():
                if file.name != "lock":
                    file.unlink()
        shutil.rmtree(entry, ignore_errors=True)
