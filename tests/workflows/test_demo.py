from functools import partial

from fer.workflows import demo


def test_the_demo_marks_its_tables_and_can_be_repeated(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "SUBJECTS", 2)
    monkeypatch.setattr(demo, "evaluate", partial(demo.evaluate, settings={"epochs": 1}, workers=1))
    status, first, _ = cli("demo", "--out", tmp_path)
    assert status == 0 and first.count("Synthetic data") == 2
    assert all(f"\n{method} " in first for method in demo.STILL_METHODS + demo.CLIP_METHODS)
    assert "fer evaluate table" in first.splitlines()[-1]

    status, second, errors = cli("demo", "--out", tmp_path)
    assert (status, second) == (0, first) and errors.count("already finished") == 2
