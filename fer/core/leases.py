"""Telling whether a folder is in use. A lease ends with its process, even a killed one."""

import os
import uuid
import weakref
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout


class Lease:
    """Marks a folder as in use until its `with` block ends, or until nothing refers to this object.

    Many can be held at once. Take one and call `in_use` under the same lock.
    """

    def __init__(self, folder: Path) -> None:
        lock = FileLock(folder.absolute() / f"{uuid.uuid4().hex}.lease", thread_local=False)
        lock.acquire()
        self.release = weakref.finalize(self, _end, lock, os.getpid())

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.release()


def _end(lock: FileLock, owner: int) -> None:
    if os.getpid() == owner:  # a forked worker shares the lock, and must leave it alone
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()


def in_use(folder: Path) -> bool:
    """Tell whether a lease on the folder is held, and remove those of killed processes."""
    for path in folder.glob("*.lease"):
        try:
            with FileLock(path, timeout=0):
                pass
        except Timeout:
            return True
        path.unlink(missing_ok=True)
    return False
