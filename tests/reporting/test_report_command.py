import numpy as np
from PIL import Image

from fer.reporting.groups import group_runs
from fer.reporting.rendering import write_figures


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


def test_a_figure_file_has_the_cells_in_order_and_room_for_the_caveats(make_run, tmp_path):
    def confusion(**info):
        run = make_run({"a": 1}, seeds=1, **info)
        write_figures(group_runs([run]), tmp_path)
        return np.asarray(Image.open(tmp_path / "confusion-a.png").convert("RGB"))

    plain, marked = confusion(), confusion(synthetic=True)
    rows, columns = np.nonzero((plain == (12, 44, 86)).all(-1))
    assert np.corrcoef(rows, columns)[0, 1] > 0.8  # the diagonal runs from the top left
    assert rows.max() > 0.75 * len(plain) and columns.max() > 0.9 * plain.shape[1]  # cut close
    warm = [
        (picture[..., 0] - picture[..., 2].astype(int) > 100).any() for picture in (plain, marked)
    ]
    assert warm == [False, True]
