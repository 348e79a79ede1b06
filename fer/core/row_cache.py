"""Caching arrays row by row, so that corpora, protocols and concurrent runs share their rows.

An entry holds every row that was ever computed under one set of settings. Its files only grow:

- `rows.bin` has the rows, in the order in which they were computed.
- `index.bin` has a record for each, written after the row, so a kill or a full disk leaves no
  record of a partial row.
- `notes.jsonl` has what else was found for a few of the rows.
- `seal` has the sizes and times of the first two, as we left them. While they match, opening
  reads no row. Otherwise every row is checked, and the damaged ones are forgotten.
"""

import hashlib
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import DTypeLike

from fer.core.arrays import ROWS_FILE, SEAL_FILE, StoredRows, checksums
from fer.core.cache import digest, lease_entry
from fer.core.files import replacing

# A batch of rows, and notes to store with some of them, keyed by their position in the batch.
NotedBatch = tuple[np.ndarray, Mapping[int, Any]]

# `check` is the row's checksum plus `_salt`, so that it reveals damage to the record too.
_RECORD = np.dtype([("key", "<u8", 2), ("slot", "<u8"), ("note", "<u8"), ("check", "<u8")])
_BLOCK_BYTES = 8 << 20


def cached_rows(
    name: str,
    settings_key: str,
    keys: Sequence[str],
    row_shape: tuple[int, ...],
    dtype: DTypeLike,
    compute: Callable[[np.ndarray], Iterable[np.ndarray]],
) -> StoredRows:
    """Return a row for each key, computing only those that the cache lacks.

    Args:
        name: The kind of entry, as `fer cache` shows it.
        settings_key: Identifies everything that decides a row, apart from its own key.
        compute: Given ascending positions in `keys`, yields those rows in order, in batches of
            any size. Each batch is stored as it arrives. It isn't called if nothing is lacking.
    """

    def without_notes(positions: np.ndarray) -> Iterator[NotedBatch]:
        return ((rows, {}) for rows in compute(positions))

    return cached_noted_rows(name, settings_key, keys, row_shape, dtype, without_notes)[0]


def cached_noted_rows(
    name: str,
    settings_key: str,
    keys: Sequence[str],
    row_shape: tuple[int, ...],
    dtype: DTypeLike,
    compute: Callable[[np.ndarray], Iterable[NotedBatch]],
) -> tuple[StoredRows, dict[int, Any]]:
    """Like `cached_rows`, and also return the notes, by position in `keys`."""
    row_shape, dtype = tuple(map(int, row_shape)), np.dtype(dtype)
    folder, lease = lease_entry(name, digest(settings_key, row_shape, dtype.str))
    entry = _Entry(folder, row_shape, dtype)
    hashed = (hashlib.sha256(key.encode(errors="surrogatepass")).digest()[:16] for key in keys)
    wanted = np.fromiter(hashed, "S16", len(keys))
    records, found, notes = entry.find(wanted)
    written = [np.empty(0, np.uint64)]
    if not found.all():
        # A run that needs the same rows waits for this lock and then finds them in the cache. Runs
        # that need other rows are not held up.
        with FileLock(folder / f"{hashlib.sha256(wanted.data).hexdigest()[:16]}.lock"):
            absent = np.flatnonzero(~entry.find(wanted)[1])
            lacking = np.sort(absent[np.unique(wanted[absent], return_index=True)[1]])
            waiting = wanted[lacking]
            for rows, noted in compute(lacking) if len(lacking) else ():
                written.append(entry.append(waiting[: len(rows)], rows, noted))
                waiting = waiting[len(rows) :]
        records, found, notes = entry.find(wanted)
        if len(waiting):
            raise ValueError(f"{len(waiting)} of the rows that were asked for weren't computed")
        if not found.all():
            raise OSError(f"{folder} was removed or damaged while it was being written")
    fresh = np.isin(records["slot"], np.concatenate(written))
    slots, expected = records["slot"].astype(np.intp), records["check"] - _salt(records)
    noted = {int(at): notes[int(records["note"][at])] for at in np.flatnonzero(records["note"])}
    return StoredRows(folder, row_shape, dtype, slots, expected, fresh, lease), noted


def batches(positions: np.ndarray, size: int) -> list[np.ndarray]:
    return [positions[at : at + size] for at in range(0, len(positions), size)]


def _salt(records: np.ndarray) -> np.ndarray:
    return records["key"].sum(1) + records["note"]


def _note_id(line: bytes) -> int:
    return int.from_bytes(hashlib.sha256(line).digest()[:8]) or 1


def _append(path: Path, content: np.ndarray, item_bytes: int) -> int:
    """Write after the last whole item, and return how many came before."""
    # Plain writes, because a full disk under a writable mapping kills the process.
    with path.open("r+b") as file:
        count = file.seek(0, os.SEEK_END) // item_bytes
        file.seek(count * item_bytes)
        file.write(content.data)
    return count


class _Entry:
    def __init__(self, folder: Path, row_shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.row_shape, self.dtype = row_shape, dtype
        self.row_bytes = math.prod(row_shape) * dtype.itemsize
        self.rows, self.index = folder / ROWS_FILE, folder / "index.bin"
        self.notes, self.seal = folder / "notes.jsonl", folder / SEAL_FILE
        self.lock = FileLock(folder / "lock")

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[int, Any]]:
        """Return each key's record, whether it has one, and the entry's notes by id."""
        with self._intact():
            records, lines = self._records(), self.notes.read_bytes().split(b"\n")
        notes = {}
        for line in lines:
            with suppress(ValueError):  # a damaged note has another id, so its row is lacking
                notes[_note_id(line)] = json.loads(line)
        records = records[np.isin(records["note"], np.array([0, *notes], np.uint64))]
        if not len(records):
            return np.zeros(len(keys), _RECORD), np.zeros(len(keys), bool), notes
        stored = np.ascontiguousarray(records["key"]).view("S16").ravel()
        order = stored.argsort(kind="stable")
        at = order[np.minimum(np.searchsorted(stored[order], keys), len(order) - 1)]
        return records[at], stored[at] == keys, notes

    def append(self, keys: np.ndarray, rows: np.ndarray, notes: Mapping[int, Any]) -> np.ndarray:
        """Store rows, and return their slots."""
        rows = np.ascontiguousarray(rows, self.dtype).reshape(len(keys), *self.row_shape)
        lines = {at: json.dumps(note).encode() for at, note in notes.items()}
        records = np.zeros(len(keys), _RECORD)
        records["key"] = keys.view("<u8").reshape(-1, 2)
        records["note"][list(lines)] = np.array(list(map(_note_id, lines.values())), np.uint64)
        records["check"] = checksums(rows) + _salt(records)
        with self._intact():
            if lines:
                with self.notes.open("ab") as file:
                    file.write(b"\n".join([b"", *lines.values(), b""]))
            records["slot"] = _append(self.rows, rows, self.row_bytes) + np.arange(len(rows))
            _append(self.index, records, _RECORD.itemsize)
            self._write_seal()
        return records["slot"]

    def _records(self) -> np.ndarray:
        records = np.fromfile(self.index, _RECORD, self.index.stat().st_size // _RECORD.itemsize)
        return records[records["slot"] < self.rows.stat().st_size // self.row_bytes]

    @contextmanager
    def _intact(self) -> Iterator[None]:
        with self.lock:
            try:
                sealed = self.notes.exists() and self.seal.read_bytes() == self._stamps()
            except FileNotFoundError:
                sealed = False
            if not sealed:
                self._forget_damaged_rows()
            yield

    def _forget_damaged_rows(self) -> None:
        for path in (self.rows, self.index, self.notes):
            path.touch(mode=0o600)
        found = [np.empty(0, np.uint64)]
        step = max(_BLOCK_BYTES // self.row_bytes, 1) * self.row_bytes
        with self.rows.open("rb") as file:
            while len(block := file.read(step)) >= self.row_bytes:
                whole = np.frombuffer(block, np.uint8, len(block) - len(block) % self.row_bytes)
                found.append(checksums(whole.reshape(-1, self.row_bytes)))
        records = self._records()
        sound = np.concatenate(found)[records["slot"]] + _salt(records) == records["check"]
        with replacing(self.index) as temporary:
            temporary.write_bytes(records[sound].data)
        self._write_seal()

    def _stamps(self) -> bytes:
        stats = (path.stat() for path in (self.rows, self.index))
        return repr([(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats]).encode()

    def _write_seal(self) -> None:
        for path in (self.rows, self.index):
            # Backdated, so that even a write within the same tick of the clock changes the time.
            os.utime(path, (earlier := path.stat().st_mtime - 2, earlier))
        # In place, because truncating a file makes some file systems wait for the disk.
        self.seal.touch(mode=0o600)
        with self.seal.open("r+b") as file:
            file.write(self._stamps())
            file.truncate()
