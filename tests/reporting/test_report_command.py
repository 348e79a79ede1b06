import numpy as np
from PIL import Image

from fer.reporting.charts import heatmap
from fer.reporting.figure_files import _picture


def test_it_merges_folders_and_writes_every_file(cli, make_run, samples, tmp_path):
    runs = [make_run({r"$\bad{$ 悲": 0.9}, samples(3), folder=name) for name in ("one", "two")]
    for run in runs:
        run.save()
        (run.folder / "config.yaml").touch()
    out = tmp_path / "paper" / "all.html"
    status, text, errors = cli("report", runs[0].folder, tmp_path, "--out", out)
    assert status == 0
    rows = [line.split() for line in text.splitlines() if "±" in line and line.startswith("$")]
    assert [row[2] for row in rows] == ["(one)", "(two)"]
    assert "lack some labels' letters" in errors
    written = {path.name for path in out.parent.iterdir()}
    assert written == {"all.html", "all-table.tex", "all-table.md", "all-table.csv", "all-figures"}
    figures = out.parent / "all-figures"
    assert len(list(figures.glob("confusion-*.pdf"))) == 2
    assert (figures / "scores-uf1.pdf").read_bytes().startswith(b"%PDF")
    assert Image.open(figures / "scores-uf1.png").width > 900


def test_it_overwrites_nothing_unasked(cli, make_run, tmp_path):
    run = make_run({"a": 0.9})
    run.save()
    for name in ("a.html", "b-table.tex", "c-figures/scores-uf1.pdf"):
        mine = tmp_path / name
        mine.parent.mkdir(exist_ok=True)
        mine.write_text("mine")
        status, _, errors = cli("report", run.folder, "--out", tmp_path / f"{name[0]}.html")
        assert (status, mine.read_text()) == (2, "mine")
        assert "--overwrite" in errors
    assert cli("report", run.folder, "--out", tmp_path / "c.html", "--overwrite")[0] == 0
    assert mine.read_bytes().startswith(b"%PDF")


def test_mistakes(cli, make_run, tmp_path):
    run = make_run({"a": 0.9})
    run.save()
    status, _, errors = cli("report", run.folder, "--out", run.folder / "run.json", "--overwrite")
    assert (status, "End --out with .html" in errors) == (2, True)
    status, _, errors = cli("report", tmp_path, "--out", tmp_path / "r.html")
    assert (status, "not a finished run" in errors) == (2, True)


def test_a_figure_file_keeps_the_layout_and_the_caveats(tmp_path):
    shares = np.array([[1.0, 0.0], [0.0, 0.0]])
    drawing = heatmap("title", ["a", "b"], ["a", "b"], shares, shares.astype(str), 56)
    picture = _picture(drawing, ["Synthetic data."])
    assert "Synthetic data." in [text.get_text() for text in picture.texts]
    picture.savefig(tmp_path / "f.png", dpi=96)
    dark = (np.asarray(Image.open(tmp_path / "f.png").convert("RGB")) == (12, 44, 86)).all(-1)
    rows, columns = np.nonzero(dark)
    first = drawing.boxes[0]
    assert np.allclose([columns.min(), rows.min()], [first.x + 4, first.y + 22], atol=1)
