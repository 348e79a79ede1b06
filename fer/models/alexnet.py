"""AlexNet's convolutional layers, conv1 to conv5."""

from torch import Tensor, nn

from fer.core.errors import UserError


def alexnet_stages(original: bool = False) -> list[list[nn.Module]]:
    """Return the five stages, each a convolution with what follows it.

    Args:
        original: The 2012 network, with local response normalisation, two groups and other widths
            (Krizhevsky et al.), in place of torchvision's. Both end in 256 x 6 x 6.
    """

    def stage(convolution: nn.Conv2d, pool: bool, normalise: bool = False) -> list[nn.Module]:
        # Initialised for ReLU, because torch's default starves five layers trained from scratch.
        nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
        layers: list[nn.Module] = [convolution, nn.ReLU()]
        if normalise:  # torch divides alpha by the window, and the paper doesn't
            layers.append(nn.LocalResponseNorm(5, alpha=5e-4, beta=0.75, k=2))
        return [*layers, nn.MaxPool2d(3, 2)] if pool else layers

    widths, groups = ((96, 256, 384, 384, 256), 2) if original else ((64, 192, 384, 256, 256), 1)
    return [
        stage(nn.Conv2d(3, widths[0], 11, stride=4, padding=2), True, original),
        stage(nn.Conv2d(widths[0], widths[1], 5, padding=2, groups=groups), True, original),
        stage(nn.Conv2d(widths[1], widths[2], 3, padding=1), False),
        stage(nn.Conv2d(widths[2], widths[3], 3, padding=1, groups=groups), False),
        stage(nn.Conv2d(widths[3], widths[4], 3, padding=1, groups=groups), True),
    ]


class AlexNet(nn.Module):
    """Normalised images to the maps of stage `layer`. Weights have torchvision's key names."""

    def __init__(self, layer: int = 5, original: bool = False) -> None:
        super().__init__()
        if not 1 <= layer <= 5:
            raise UserError(f"layer={layer} is not valid: AlexNet has layers 1 to 5")
        stages = alexnet_stages(original)[:layer]
        self.features = nn.Sequential(*(module for stage in stages for module in stage))

    def forward(self, images: Tensor) -> Tensor:
        return self.features(images)

    def stages(self) -> list[nn.Module]:
        return [module for module in self.features if isinstance(module, nn.Conv2d)]
