"""AlexNet or any timm network, with its own resizing and normalisation."""

from typing import Any, ClassVar, Self

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import interpolate, layer_norm

from fer.core.errors import UserError, unknown
from fer.core.settings import Settings
from fer.core.views import FLOW_VIEWS, IMAGE_VIEWS, View, ViewName
from fer.features.base import Feature
from fer.models.alexnet import AlexNet
from fer.models.weights import VIDEO_NETWORKS, load_weights

ALEXNETS = ("alexnet", "alexnet2012")
_SMALLEST_FOR_ALEXNET = 63
_ALEXNET_CONFIG = {
    "mean": (0.485, 0.456, 0.406),
    "std": (0.229, 0.224, 0.225),
    "input_size": (3, 224, 224),
}


class BackboneSettings(Settings):
    """How a backbone sees a face.

    Attributes:
        weights: `imagenet` for the published ones (Kinetics for a video network), `none` or a file.
        layer: The AlexNet stage whose output is used.
        resolution: The side of the backbone's input; by default, what it was pretrained on.
        grey: Remove the colour, for a backbone that was trained on grey images.
        shrink_to: Shrink to this side first, for a backbone that was trained on small images.
        standardise: Give each image a mean of 0 and a variance of 1, in place of the backbone's
            fixed normalisation, so that exposure and contrast don't matter.
    """

    weights: str | None = "imagenet"
    layer: int = 5
    resolution: int | None = Field(default=None, ge=16, le=1024)
    grey: bool = False
    shrink_to: int | None = Field(default=None, ge=16, le=1024)
    standardise: bool = False

    @property
    def pretrained(self) -> bool:
        return self.weights is not None and self.weights.lower() != "none"


def resize(images: Tensor, side: int) -> Tensor:
    """Resize a batch to a square, smoothing where it shrinks."""
    if images.shape[-2:] == (side, side):
        return images
    shrinks = images.shape[-1] > side
    return interpolate(images, (side, side), mode="bilinear", antialias=bool(shrinks))


def is_timm_model(name: str) -> bool:
    """Tell whether timm itself defines `name`. Names such as `hf-hub:...` would fetch a config."""
    import timm

    return timm.is_model(name) and (
        "." not in name or name in timm.list_pretrained(f"{name.split('.')[0]}*")
    )


class Backbone(Feature):
    """Images or flow to an embedding: AlexNet's maps row by row, or timm's pooled vector."""

    views: ClassVar[tuple[ViewName, ...]] = (*IMAGE_VIEWS, *FLOW_VIEWS)
    exact = False
    mean: Tensor
    std: Tensor

    def __init__(self, name: str, settings: BackboneSettings, view: View, load: bool) -> None:
        super().__init__()
        self.view, self.grey = view, settings.grey and view.is_image
        self.shrink_to, self.standardise = (
            settings.shrink_to,
            settings.standardise and view.is_image,
        )
        self.body, config = self._untrained(name, settings)
        usual = config["input_size"][-1]
        self.side = int(settings.resolution or usual)
        if name in ALEXNETS and self.side < _SMALLEST_FOR_ALEXNET:
            raise UserError(f"AlexNet needs a resolution of {_SMALLEST_FOR_ALEXNET} or more")
        if config.get("fixed_input_size") and self.side != usual:
            raise UserError(f"{name} works only at a resolution of {usual}")
        if load and settings.pretrained:
            load_weights(self.body, name, str(settings.weights))
        if "sequence" not in self.views:
            self.body.to(memory_format=torch.channels_last)  # faster on CPUs and tensor cores alike
        self.register_buffer("mean", torch.tensor(config["mean"]).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(config["std"]).view(3, 1, 1))

    @staticmethod
    def _untrained(name: str, settings: BackboneSettings) -> tuple[nn.Module, dict[str, Any]]:
        """Return the network without its classifier, and how its inputs were prepared."""
        if name in ALEXNETS:
            return AlexNet(settings.layer, original=name == "alexnet2012"), _ALEXNET_CONFIG
        import timm

        if not is_timm_model(name):
            raise unknown(
                "backbone", name, [*ALEXNETS, *VIDEO_NETWORKS, *_similar_timm_models(name)]
            )
        body = timm.create_model(name, pretrained=False, num_classes=0)
        return body, vars(body)["pretrained_cfg"]

    def _normalised(self, images: Tensor) -> Tensor:
        if self.grey:
            red, green, blue = images.split(1, dim=1)
            images = 0.299 * red + 0.587 * green + 0.114 * blue
        if self.shrink_to:
            images = resize(images, self.shrink_to)
        images = resize(images, self.side)
        if self.standardise:
            images = layer_norm(images, images.shape[1:]).expand(-1, 3, -1, -1)
        elif self.view.is_image:  # flow is already centred, with a spread near 1
            images = (images - self.mean) / self.std
        return images

    def forward(self, images: Tensor) -> Tensor:
        out = self.body(self._normalised(images))
        return out.permute(0, 2, 3, 1).flatten(2) if out.ndim == 4 else out[:, None]

    def stages(self) -> list[list[nn.Parameter]]:
        """Return the weights that can be frozen together, from the input onwards."""
        if isinstance(self.body, AlexNet):
            return [list(convolution.parameters()) for convolution in self.body.stages()]
        from timm.models import group_parameters

        matcher = self.body.group_matcher(coarse=True)  # type: ignore[operator]
        groups = group_parameters(self.body, matcher, return_values=True)
        return [groups[index] for index in sorted(groups)]

    def freeze(self, stages: int | None) -> None:
        """Fix the first `stages`, or all of them, batch-norm statistics included."""
        for stage in self.stages()[:stages] if stages != 0 else ():
            for weight in stage:
                weight.requires_grad_(False)
        self.train(self.training)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.body.modules():
            weights = list(module.parameters())
            if weights and not any(weight.requires_grad for weight in weights):
                module.eval()
        return self


def _similar_timm_models(name: str) -> list[str]:
    from difflib import get_close_matches

    import timm

    return get_close_matches(name, timm.list_models(), n=5) or ["resnet18"]
