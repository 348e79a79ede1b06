"""torchvision's video networks as backbones."""

from typing import Any

from torch import Tensor, nn

from fer.models.backbone import Backbone, BackboneSettings
from fer.models.weights import VIDEO_NETWORKS

VIDEO_FRAMES = 16  # the length of the clips that they were trained on


class VideoBackbone(Backbone):
    """A whole sequence to one pooled vector."""

    views = ("sequence",)

    @staticmethod
    def _untrained(name: str, settings: BackboneSettings) -> tuple[nn.Module, dict[str, Any]]:
        from torchvision.models import get_model, get_model_weights

        body, preparation = get_model(name), get_model_weights(name)["DEFAULT"].transforms()
        classifier = next(layer for layer in ("fc", "head", "classifier") if hasattr(body, layer))
        setattr(body, classifier, nn.Identity())
        if name == "s3d":  # its own pooling has a fixed size
            body.avgpool = nn.AdaptiveAvgPool3d(1)
        return body, {
            "mean": preparation.mean,
            "std": preparation.std,
            "input_size": preparation.crop_size,
            "fixed_input_size": name.startswith("mvit"),
        }

    def forward(self, clips: Tensor) -> Tensor:
        frames = self._normalised(clips.flatten(0, 1)).unflatten(0, (-1, clips.shape[1]))
        return self.body(frames.transpose(1, 2))[:, None]

    def stages(self) -> list[list[nn.Parameter]]:
        layers = getattr(self.body, "features", None) or getattr(self.body, "blocks", self.body)
        stages = [weights for layer in layers.children() if (weights := list(layer.parameters()))]
        listed = {id(weight) for stage in stages for weight in stage}
        stages[0] += [weight for weight in self.body.parameters() if id(weight) not in listed]
        return stages


def backbone_class(name: str) -> type[Backbone]:
    return VideoBackbone if name in VIDEO_NETWORKS else Backbone
