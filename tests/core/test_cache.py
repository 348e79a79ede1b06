import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fer.core.cache import cache_folder, cached_rows, entry_folder

TRUTH = np.arange(40, dtype=np.float32).reshape(10, 4)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FER_CACHE_DIR", str(tmp_path / "cache"))


def fetch(computed, fail_at=None):
    def compute(chunks):
        for chunk in chunks:
            if chunk.start == fail_at:
                raise OSError(28, "No space left on device")
            computed.append(chunk.start)
            yield TRUTH[chunk.start : chunk.stop], chunk.start

    rows, notes = cached_rows("test", "key", TRUTH.shape, TRUTH.dtype, 3, compute)
    assert np.array_equal(rows, TRUTH)
    assert notes == [0, 3, 6, 9]
    return computed


def test_a_full_disk_loses_no_finished_chunk():
    with pytest.raises(OSError, match="No space"):
        fetch([], fail_at=6)
    assert fetch([]) == [6, 9]
    assert fetch([]) == []


def test_only_damaged_chunks_are_computed_again():
    fetch([])
    folder = entry_folder("test", "key")
    content = bytearray((folder / "rows.bin").read_bytes())
    content[50] ^= 1
    (folder / "rows.bin").write_bytes(content[:-1])
    (folder / "0.json").write_text(
        (folder / "0.json").read_text().replace('"notes": 0', '"notes": 5')
    )
    assert fetch([]) == [0, 3, 9]


def test_two_runs_share_an_entry_and_compute_it_once():
    computed = []
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fetch, [computed, computed]))
    assert computed == [0, 3, 6, 9]


def test_the_cache_is_private_and_clearing_spares_other_files(cli):
    fetch([])
    assert stat.S_IMODE(cache_folder().stat().st_mode) == 0o700
    (own := cache_folder().parent / "notes.txt").write_text("mine")
    assert "test" in cli("cache")[1].splitlines()[-1]
    cli("cache", "clear")
    assert cli("cache")[1].endswith("empty\n")
    assert own.read_text() == "mine"
