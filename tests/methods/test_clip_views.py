from pathlib import Path

import numpy as np
import pytest

from fer.core.arrays import Arrays
from fer.core.method import Prepared, Task
from fer.core.targets import Classes
from fer.methods.catalog import configure, method_for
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
    method = method_for(name, document, Task("clip", "faces", Classes(names=("a", "b"))))
    (recipe,) = method.recipes
    rows = Arrays(np.zeros((2, *recipe.shape), recipe.dtype), recipe)
    assert (recipe.clip, method.features.encode(Prepared({recipe: rows})).shape[1]) == (view, steps)
