import torch

from fer.features.folded_flow import FoldedFlow, without_head_motion


def test_head_motion_goes_and_a_local_movement_stays():
    y, x = torch.meshgrid(torch.linspace(-1, 1, 28), torch.linspace(-1, 1, 28), indexing="ij")
    brow = torch.zeros(1, 2, 28, 28)
    brow[0, 1, 2:6, 4:10] = -3
    turned = torch.stack([0.5 - 0.4 * y + 0.2 * x, 0.4 * x + 0.2 * y])
    rest = without_head_motion(brow + turned)
    assert torch.cosine_similarity(rest.flatten(), brow.flatten(), 0) > 0.999


def test_a_still_face_has_finite_features():
    assert FoldedFlow()(torch.zeros(2, 3, 28, 28)).isfinite().all()
