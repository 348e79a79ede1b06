import os
import pickle
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import fer
from fer.core import arrays, row_cache
from fer.core.cache import cache_folder, cache_usage
from fer.core.row_cache import batches, cached_noted_rows, cached_rows

TRUTH = np.arange(12 * 6, dtype=np.float32).reshape(12, 2, 3)
ALL = list(range(10))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FER_CACHE_DIR", str(tmp_path / "cache"))


def open_rows(wanted, computed, fail_at=None):
    def compute(positions):
        for part in batches(np.array(wanted)[positions], 3):
            if fail_at in part:
                raise OSError(28, "No space left on device")
            computed.extend(part.tolist())
            yield TRUTH[part], {at: f"note {row}" for at, row in enumerate(part) if row % 4 == 0}

    keys = [str(row) for row in wanted]
    rows, notes = cached_noted_rows("test", "key", keys, (2, 3), np.float32, compute)
    assert notes == {at: f"note {row}" for at, row in enumerate(wanted) if row % 4 == 0}
    return rows


def fetch(wanted=ALL, fail_at=None):
    """Check the rows, and return which had to be computed."""
    computed = []
    assert np.array_equal(open_rows(wanted, computed, fail_at), TRUTH[wanted])
    return computed


def stored(name):
    (path,) = cache_folder().glob(f"test-*/{name}")
    return path


def flip(path, position):
    before, content = path.stat(), bytearray(path.read_bytes())
    content[position] ^= 1
    path.write_bytes(content)
    return before


def test_only_rows_that_no_earlier_table_had_are_computed():
    assert fetch() == ALL
    assert fetch([11, 7, 2, 11, 4]) == [11]
    assert fetch([]) == []


def test_a_full_disk_or_a_kill_loses_no_finished_row():
    with pytest.raises(OSError, match="No space"):
        fetch(fail_at=6)
    for name in ("rows.bin", "index.bin", "notes.jsonl"):
        with stored(name).open("ab") as file:
            file.write(b'"half')
    assert fetch() == [6, 7, 8, 9]
    assert fetch() == []


def test_only_damaged_rows_are_computed_again():
    fetch()
    flip(stored("rows.bin"), 50)
    os.truncate(stored("rows.bin"), TRUTH[:10].nbytes - 1)
    stored("notes.jsonl").write_text(stored("notes.jsonl").read_text().replace("note 4", "note 5"))
    assert fetch() == [2, 4, 9]


@pytest.mark.parametrize("name", ["rows.bin", "index.bin", "notes.jsonl", "seal"])
def test_no_damage_to_any_file_gives_a_wrong_row(name):
    random = np.random.default_rng(0)
    for _ in range(25):
        fetch()
        flip(stored(name), random.integers(stored(name).stat().st_size))
    os.truncate(stored(name), 7)
    fetch()
    stored(name).unlink()
    fetch()


def test_opening_reads_no_row_and_damage_that_leaves_no_trace_is_found_on_reading(monkeypatch):
    fetch()
    flip(stored("rows.bin"), 50)
    entry = row_cache._Entry(stored("seal").parent, (2, 3), TRUTH.dtype)
    entry._write_seal()  # as after a power cut, or a fault of the disk itself
    with monkeypatch.context() as patch:
        patch.delattr(arrays.zlib, "crc32")
        rows = open_rows(ALL, [])
    assert np.array_equal(rows[3:], TRUTH[3:10])
    with pytest.raises(fer.UserError, match="damaged"):
        rows[2]
    assert fetch() == [2]


def test_concurrent_runs_share_an_entry():
    with ThreadPoolExecutor(4) as pool:
        computed = list(pool.map(fetch, [ALL, ALL, [10, 11], [11, 10]]))
    assert sorted(computed[0] + computed[1]) == ALL
    assert fetch(list(range(12))) == []


@pytest.mark.parametrize(
    "index",
    [
        3,
        -1,
        slice(2, 9, 3),
        [],
        [4, 4, 0],
        np.array([[1, 2], [9, 0]]),
        np.arange(10) % 3 == 0,
        (slice(4), 1),
        ([5, 1], 0),
        ([5, 1], [0, 1]),
        (2, 1, 2),
        (..., 0),
    ],
    ids=str,
)
def test_stored_rows_index_like_an_array(index):
    fetch([5, 8, 1])
    assert np.array_equal(open_rows(ALL, [])[index], TRUTH[:10][index])


def test_another_process_reads_the_rows_from_a_small_pickle():
    keys, truth = list("abc"), np.random.default_rng(0).random((3, 50_000))
    rows = cached_rows("test", "key", keys, truth.shape[1:], float, lambda at: [truth[at]])
    pickled = pickle.dumps(rows)
    assert len(pickled) < 2000
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)[[2, 0]].sum())"
    total = subprocess.check_output([sys.executable, "-c", code], input=pickled)
    assert float(total) == truth[[2, 0]].sum()


def test_clearing_spares_rows_in_use_and_other_files(cli):
    rows = open_rows(ALL, [])
    assert stat.S_IMODE(cache_folder().stat().st_mode) == 0o700
    (own := cache_folder().parent / "notes.txt").write_text("mine")
    assert "a running command" in cli("cache", "clear")[1]
    assert np.array_equal(pickle.loads(pickle.dumps(rows)), TRUTH[:10])
    del rows
    assert "test" in cli("cache")[1].splitlines()[-1]
    cli("cache", "clear")
    assert cli("cache")[1].endswith("empty\n")
    assert own.read_text() == "mine"


def test_one_changed_image_adds_one_face_and_one_row_of_features(face_table):
    def sizes():
        fer.evaluate("table", face_table, input="faces", method="hog+svm")
        return np.array([sum(cache_usage()[kind]) for kind in ("faces", "features")])

    before = sizes()
    Image.open(image := face_table.with_name("0-sad-0.png")).rotate(180).save(image)
    assert sizes() / before == pytest.approx(25 / 24, abs=0.002)


def test_a_problem_names_its_own_file_when_a_copy_is_in_the_cache(face_table, tmp_path):
    face_table.with_name("0-sad-0.png").write_text("no image")
    fer.check("table", face_table, input="faces")
    copy = shutil.copytree(face_table.parent, tmp_path / "copy")
    (problem,) = fer.check("table", copy / "samples.csv", input="faces").problems
    assert problem.message.startswith(str(copy / "0-sad-0.png"))
