"""The cache of prepared faces and features: where it lies, its keys, and clearing it."""

import gc
import hashlib
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from fer.core.files import write_text
from fer.core.leases import Lease, in_use
from fer.core.version import __version__

# Raise this when a detector, preparation step, feature or spotter changes its output.
STEPS_VERSION = 3


def digest(*parts: object) -> str:
    """Return a key for plain, JSON-like values."""
    text = json.dumps(parts, sort_keys=True, default=os.fspath)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def code_version() -> tuple[str, int]:
    """Return a value that changes whenever fer's own code may give different results."""
    return __version__, STEPS_VERSION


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
    folder = cache_folder() / f"{name}-{digest(key, code_version())}"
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


def lease_entry(name: str, key: str) -> tuple[Path, Lease]:
    """Return an entry's folder, which `clear_cache` leaves alone while the lease lasts."""
    with FileLock(cache_folder() / "lock"):
        folder = entry_folder(name, key)
        return folder, Lease(folder)


def _size(entry: Path) -> int:
    size = 0
    for file in entry.glob("*"):
        with suppress(FileNotFoundError):  # a run's temporary file
            size += file.stat().st_size
    return size


def cache_usage() -> dict[str, list[int]]:
    """Return the bytes of each entry, by kind."""
    usage: dict[str, list[int]] = {}
    for entry in sorted(cache_folder().glob("*/")):
        usage.setdefault(entry.name.rpartition("-")[0], []).append(_size(entry))
    return usage


def clear_cache() -> tuple[int, int]:
    """Remove every entry that no run is using. Return the bytes removed and the bytes kept."""
    gc.collect()  # this process's own finished runs may still hold leases
    removed = kept = 0
    for entry in list(cache_folder().glob("*/")):
        with FileLock(cache_folder() / "lock"):
            if in_use(entry):
                kept += _size(entry)
            else:
                removed += _size(entry)
                with suppress(FileNotFoundError):  # another `fer cache clear` was quicker
                    shutil.rmtree(entry)
    return removed, kept
