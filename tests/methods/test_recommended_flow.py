from pathlib import Path

import pytest

import fer
from fer.methods.documents import documents_of


def test_the_default_for_flow_gives_a_file_without_training_data(face_table):
    # Without allow_training_data, fer refuses to write a model that holds training features.
    fer.train("table", face_table, input="flow", out="model.safetensors", validation=0)
    table = fer.load("model.safetensors").predict(face_table.parent / "0-sad-0.png")
    assert list(table["predicted"]) == ["sad"]


def test_features_beside_members_are_refused():
    with pytest.raises(fer.UserError, match="'features' would have no effect"):
        documents_of([{"extends": "recommended-flow", "features": "flow"}], "flow", Path())
