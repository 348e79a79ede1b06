import random

import pandas as pd
import pytest

from fer import UserError
from fer.core.settings import parse_yaml, read_document
from fer.core.spreadsheets import read_csv, write_csv
from fer.training.settings import Budget, Objective, Optimisation


class TrainSettings(Budget, Objective, Optimisation):
    pass


def test_an_exponent_is_a_number():
    assert parse_yaml("[1e-3, 5E4, 1.5e3, e3]", "test") == [0.001, 50000, 1500, "e3"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_reads_the_same_however_it_is_saved(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes("\r\nname: é\r\nepochs: 3  \r\n".encode(encoding))
    assert read_document(tmp_path / "a.yaml") == {"name": "é", "epochs": 3}


def test_a_key_set_twice_is_refused():
    with pytest.raises(UserError, match="'epochs' is set twice"):
        parse_yaml("epochs: 1\nepochs: 2", "test")


@pytest.mark.parametrize(
    ("values", "message"),
    [({"epoch": 1}, "Did you mean 'epochs'"), ({"epochs": 0}, "epochs=0 is not valid")],
)
def test_mistakes_are_named(values, message):
    with pytest.raises(UserError, match=message):
        TrainSettings.parse(values)


def test_text_survives_csv_and_is_never_a_formula(tmp_path):
    draw = random.Random(0)
    cells = ["006", "NA", "None", "-1", "=1+1"]
    cells += ["".join(draw.choices("='@+-1a,\" ", k=4)) for _ in range(300)]
    write_csv(pd.DataFrame({"text": cells, "number": 1}), tmp_path / "a.csv")
    assert read_csv(tmp_path / "a.csv", ["text"])["text"].tolist() == cells
    raw = pd.read_csv(tmp_path / "a.csv", dtype=str, keep_default_na=False)["text"]
    assert raw[raw.str.match("[-=+@]")].str.fullmatch(r"[-+]\d+").all()
