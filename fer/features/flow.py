"""The flow map itself."""

from torch import Tensor

from fer.core.views import FLOW_VIEWS
from fer.features.base import Feature
from fer.features.grid import Blocks, block_means, strips


class Flow(Feature):
    """Horizontal flow, vertical flow and strain, averaged over `blocks` along each side.

    Args:
        blocks: The number of blocks along each side.
    """

    views = FLOW_VIEWS

    def __init__(self, blocks: Blocks = 14) -> None:
        super().__init__()
        self.blocks = blocks

    def forward(self, flow: Tensor) -> Tensor:
        return strips(block_means(flow, self.blocks)) / self.blocks  # a length near 1 at any grid
