"""Pretrained weights for a backbone: from a file, torchvision or timm. Never a silent default."""

import pickle
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from fer.core.errors import UserError

_ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"
VIDEO_NETWORKS = (
    "r3d_18",
    "mc3_18",
    "r2plus1d_18",
    "s3d",
    "mvit_v1_b",
    "mvit_v2_s",
    "swin3d_t",
    "swin3d_s",
    "swin3d_b",
)
_OR_FROM_SCRATCH = "To train a network from scratch, pass --set weights=none."


def read_weights(path: Path) -> Any:
    """Read a `.safetensors` or PyTorch file of tensors, running no code from it."""
    if not path.is_file():
        raise UserError(f"no such weights file: {path}", "Give a file, `imagenet` or `none`.")
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, IndexError, KeyError):
        raise UserError(
            f"{path} is damaged, or holds more than plain tensors",
            "Give a .safetensors file, or one written by torch.save(model.state_dict()).",
        ) from None


def tensors_in(content: Any) -> dict[str, Tensor]:
    """Return the weights in a file's content, which a checkpoint may have wrapped."""
    for wrapper in ("state_dict", "model_state_dict", "model"):
        if isinstance(content, dict) and isinstance(content.get(wrapper), dict):
            content = content[wrapper]
    entries = content.items() if isinstance(content, dict) else ()
    return {key: value.detach() for key, value in entries if isinstance(value, Tensor)}


@cache
def published_weights(backbone: str) -> dict[str, Tensor]:
    """Download, once, the weights that torchvision or timm publishes for a backbone."""
    if backbone == "alexnet2012":
        raise UserError(
            "there are no published weights for the 2012 AlexNet in this form",
            f"Pass --set weights=FILE. {_OR_FROM_SCRATCH}",
        )
    # torchvision's own address and cache, without the second that importing it takes.
    url = _ALEXNET_URL if backbone == "alexnet" else None
    if backbone in VIDEO_NETWORKS:
        from torchvision.models import get_model_weights

        url = get_model_weights(backbone)["DEFAULT"].url
    try:
        if url:
            with redirect_stdout(sys.stderr):  # torch announces a download among the results
                return torch.hub.load_state_dict_from_url(
                    url, map_location="cpu", check_hash=True, weights_only=True
                )
        import timm

        return timm.create_model(backbone, pretrained=True, num_classes=0).state_dict()
    except Exception as error:  # each download client has errors of its own
        source = url or f"huggingface.co/timm ({backbone})"
        raise UserError(
            f"can't get the published weights of {backbone}: {str(error).splitlines()[0]}",
            f"Download them from {source} on a machine that can, and pass --set weights=FILE.",
            _OR_FROM_SCRATCH,
        ) from None


def load_weights(body: nn.Module, backbone: str, weights: str) -> None:
    """Fill every tensor of `body`. The source may hold more, such as a classifier."""
    source = published_weights(backbone) if weights == "imagenet" else read_weights(Path(weights))
    source = tensors_in(source)
    wanted = {k: v for k, v in body.state_dict().items() if not k.endswith("num_batches_tracked")}
    if wrong := [k for k, v in wanted.items() if getattr(source.get(k), "shape", None) != v.shape]:
        raise UserError(
            f"{weights} doesn't hold weights for {backbone}",
            f"missing or of another shape: {', '.join(wrong[:4])}",
            "With several backbones, name the method too: --set METHOD.weights=FILE.",
        )
    body.load_state_dict({key: source[key] for key in wanted}, strict=False)
