"""OFF-ApexNet."""

from torch import Tensor, nn

from fer.models.backbone import resize
from fer.models.head import Dropout
from fer.models.spec import NetworkSpec

_SIDE = 28


class OffApexNet(nn.Module):
    """OFF-ApexNet (Gan et al., 2019): a path for each flow component, then two dense layers.

    Args:
        dropout: The chance that a value is zeroed in training.
    """

    spec = NetworkSpec(("flow",), "Gan et al., 2019", "output")

    def __init__(self, num_classes: int, dropout: Dropout = 0.5) -> None:
        super().__init__()
        self.paths = nn.Sequential(  # two groups keep the two paths apart
            nn.Conv2d(2, 2 * 6, 5, padding=2, groups=2),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(2 * 6, 2 * 16, 5, padding=2, groups=2),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
        )
        self.dense = nn.Sequential(
            nn.Linear(2 * 16 * 7 * 7, 1024),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(1024, 1024),
            nn.ReLU(),
            nn.Dropout(dropout),
        )
        self.output = nn.Linear(1024, num_classes)

    def forward(self, flow: Tensor) -> Tensor:
        return self.output(self.dense(self.paths(resize(flow[:, :2], _SIDE))))
