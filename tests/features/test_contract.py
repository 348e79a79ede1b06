import numpy as np
import onnxruntime
import pytest
import torch

from fer.core.errors import UserError
from fer.core.segments import SEGMENT_SETS, SEGMENTS
from fer.core.settings import arguments_for
from fer.core.views import FLOW, FRAME, VIEWS
from fer.features.catalog import FEATURES
from fer.features.segments import Segmented

CASES = [
    (name, view)
    for name, feature in FEATURES.items()
    for view in feature.views
    if view in ("apex", "sequence", "flow")
]
PAPER = {"blocks": None, "signed": True, "coefficients": None, "levels": 1}


def build(name, view="apex", **settings):
    return FEATURES[name](**arguments_for(FEATURES[name], {"view": VIEWS[view], **settings}))


@pytest.fixture
def batches(crops, clips, flows):
    views = {"apex": crops, "sequence": clips, "flow": flows}
    return {view: as_input(torch.tensor(rows)) for view, rows in views.items()}


@pytest.mark.parametrize(("name", "view"), CASES)
def test_rows_are_independent_steps_and_the_input_is_untouched(name, view, batches):
    feature, batch = build(name, view), batches[view]
    before = batch.clone()
    steps = feature(batch)
    assert steps.dtype == torch.float32 and steps.ndim == 3 and steps.shape[1] > 1
    assert torch.equal(batch, before)
    assert not feature.histogram or steps.min() >= 0
    torch.testing.assert_close(feature(batch[1:2]), steps[1:2], atol=1e-4, rtol=1e-4)
    assert feature(torch.zeros_like(batch)).isfinite().all()


@pytest.mark.parametrize(("name", "view"), CASES)
def test_every_feature_reads_every_segment(name, view, batches):
    feature, batch = build(name, view), batches[view]
    assert torch.equal(Segmented(feature, "face")(batch), feature(batch))
    for segments in [*SEGMENT_SETS, *SEGMENTS]:
        steps = Segmented(feature, segments)(batch)
        assert steps.isfinite().all() and not torch.equal(steps[0], steps[1])


def test_a_segment_set_sees_only_its_segments(batches):
    batch, changed = batches["apex"], batches["apex"].clone()
    changed[..., 42:, :] = 0.5
    for segments, differs in (("LO", False), ("FR", False), ("LOBO", True), ("mouth", True)):
        feature = Segmented(build("dct", **PAPER), segments)
        assert torch.equal(feature(batch), feature(changed)) != differs


class Together(torch.nn.Module):
    def __init__(self, features):
        super().__init__()
        self.features = torch.nn.ModuleList(features)

    def forward(self, rows):
        return [feature(as_input(rows)) for feature in self.features]


@pytest.mark.parametrize("view", ["apex", "sequence", "flow"])
def test_onnx_runtime_gives_the_same_features_at_another_batch_size(view, crops, clips, flows):
    rows = {"apex": crops, "sequence": clips, "flow": flows}[view]
    features = [build(name, view) for name, feature in FEATURES.items() if feature.views[0] == view]
    if view == "apex":
        features.append(
            Segmented(build("dct", **PAPER, luminance_factor=1.2, binarise=0.5), "DOBO")
        )
    module = Together(features).eval()
    program = torch.onnx.export(
        module, (torch.tensor(rows[:2]),), dynamic_shapes=({0: "batch"},), verbose=False
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    rows = np.concatenate([rows, rows[:1]])
    for theirs, ours in zip(
        session.run(None, {"rows": rows}), module(torch.tensor(rows)), strict=True
    ):
        np.testing.assert_allclose(theirs, ours, atol=2e-4)


@pytest.mark.parametrize(
    ("name", "view", "settings", "message"),
    [
        ("wavelet", "apex", {"wavelet": "bior44"}, "Did you mean 'bior4.4'"),
        ("dct", "apex", {"blocks": 0}, "blocks=0"),
        ("dct", "flow", {"high_pass": True}, "apply to images"),
        ("lbp", "apex", {"neighbours": 16, "uniform": False}, "uniform=true"),
        ("lbp", "flow", {"radius": 14}, "doesn't fit in 28 pixels"),
        ("lbptop", "sequence", {"radius_t": 5}, "doesn't fit in 9 frames"),
        ("lbptop", "sequence", {"time_blocks": 6}, "leaves 5 frames"),
    ],
)
def test_settings_that_cannot_work_are_named(name, view, settings, message, batches):
    with pytest.raises(UserError, match=message):
        build(name, view, **settings)(batches[view])


def test_a_misspelt_segment_set_is_named():
    with pytest.raises(UserError, match="Did you mean 'DOBO'"):
        Segmented(build("lbp"), "dobo")


def as_input(rows):
    return (FRAME if rows.dtype == torch.uint8 else FLOW).to_input(rows)
