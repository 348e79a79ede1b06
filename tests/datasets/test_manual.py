"""The examples in the pages on corpora and own data."""

import re
from pathlib import Path

from fer.datasets.catalog import DATASETS, read, read_long_videos
from fer.datasets.request import Request

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_tables(tmp_path, touch):
    tables = []
    for number, text in enumerate(blocks("own-data.md", "csv")):
        paths = [line.partition(",")[0] for line in text.splitlines()[1:]]
        touch(tmp_path, *(path if "." in path else f"{path}/1.jpg" for path in paths))
        tables.append(tmp_path / f"{number}.csv")
        tables[-1].write_text(text)
    stills, units, numbers, clips, intervals = tables
    assert read("table", [units], target="action-units").labels.sum(1).tolist() == [2, 2, 0]
    assert read("table", [numbers], target="valence,arousal").labels[1].tolist() == [-0.6, 0.7]
    assert read("table", [stills]).classes == ("neutral", "smiling")
    assert read("table", [clips]).rows[2].id == "usf-hd/s04.avi@702"
    assert [len(video.events) for video in read_long_videos("table", [intervals]).videos] == [2, 0]


def test_the_added_corpus(tmp_path, touch):
    touch(tmp_path, "p07_happy.jpg", "P07_sad.png")
    module = {}
    exec(blocks("corpora.md", "python")[0], module)
    samples = module["read"](Request([tmp_path], "all"))
    assert (samples.classes, set(samples.people)) == (("happiness", "sadness"), {"mine/p07"})


def test_every_protocol_is_documented():
    text = "".join((DOCS / page).read_text("utf-8") for page in ("corpora.md", "own-data.md"))
    names = {name for key, entry in DATASETS.items() for name in (key, *entry.protocols)}
    assert [name for name in names if not re.search(rf"[` ]{name}[` ]", text)] == []
