import numpy as np
import torch

from fer.features.folded_flow import without_head_motion
from fer.features.mdmo import MDMO


def test_it_equals_the_definition_region_by_region():
    flow = torch.randn(2, 3, 24, 24, generator=torch.Generator().manual_seed(0))
    found = MDMO(blocks=4, length_weight=0.75)(flow).view(2, 4, 4, 2)
    for sample, (x, y) in zip(found, without_head_motion(flow[:, :2]).numpy(), strict=True):
        regions = (x + 1j * y).reshape(4, 6, 4, 6).swapaxes(1, 2).reshape(16, 36)
        means = []
        for vectors in regions:
            directions = np.round(np.angle(vectors) / (np.pi / 4)).astype(int) % 8
            means.append(vectors[directions == np.bincount(directions).argmax()].mean())
        lengths, angles = np.abs(means), (np.angle(means) + np.pi / 8) % (2 * np.pi)
        expected = np.stack([0.75 * lengths / lengths.max(), 0.25 * angles], 1)
        np.testing.assert_allclose(sample.view(16, 2), expected, atol=1e-5)
