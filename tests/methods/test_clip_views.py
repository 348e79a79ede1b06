from pathlib import Path

import numpy as np
import pytest

from fer.core.arrays import Arrays
from fer.core.method import Task
from fer.methods.catalog import build_method, configure
from fer.methods.documents import documents_of


@pytest.mark.parametrize(
    ("name", "settings", "view", "steps"),
    [
        ("lbp+svm", {}, "apex", 8),
        ("lbp+svm", {"clip": "sequence"}, "sequence", 8),
        ("lbp+svm", {"clip": "sequence", "pool": "none"}, "sequence", 10),
        ("lbp+hmm", {}, "sequence", 10),
        ("lbp+hcrf", {"clip": "flow"}, "flow", 8),
    ],
)
def test_how_an_image_feature_reads_a_clip(name, settings, view, steps):
    document = configure(documents_of([name], "clip", Path()), settings)[name]
    method = build_method(name, document, Task("clip", "faces", ("a", "b")))
    (recipe,) = method.recipes
    rows = Arrays(np.zeros((2, *recipe.shape), recipe.dtype), recipe)
    assert (recipe.clip, method.features.encode({recipe: rows}).shape[1]) == (view, steps)
