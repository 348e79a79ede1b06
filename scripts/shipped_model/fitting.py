"""The training loop, arranged to fit many epochs into an hour of one CPU core."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from timm.layers import DropPath
from timm.models._efficientnet_blocks import InvertedResidual
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from fer.core.files import replacing
from fer.models.backbone import Backbone
from shipped_model.augmentation import augment
from shipped_model.convolutions import speed_up

BATCH = 64
LEARNING_RATE = 1.5e-3
WEIGHT_DECAY = 0.05
WARM_UP = 0.02
DROP_PATH = 0.1
# The first layers have the largest maps and few weights. They adapt to standardised images early,
# and a step without their gradients is much quicker.
FREEZE_AT, FROZEN_STAGES = 0.05, 3
AVERAGE_EVERY, AVERAGE_DECAY = 16, 0.98


def _add_stochastic_depth(network: nn.Module) -> None:
    blocks = [module for module in network.modules() if isinstance(module, InvertedResidual)]
    for depth, block in enumerate(blocks):
        block.drop_path = DropPath(DROP_PATH * depth / len(blocks))


def fit(
    network: nn.Module,
    faces: Tensor,
    votes: Tensor,
    minutes: float,
    checkpoint: Path,
    report: Callable[[int, nn.Module], None],
) -> nn.Module:
    """Train on soft labels for `minutes`, and return the moving average of the weights.

    Args:
        faces: (count, 1, side, side), from 0 to 1.
        checkpoint: Written after each epoch. Training carries on from it if it exists.
        report: Called after each epoch, with the steps so far and the average.
    """
    (backbone,) = (module for module in network.modules() if isinstance(module, Backbone))
    average = AveragedModel(
        network, multi_avg_fn=get_ema_multi_avg_fn(AVERAGE_DECAY), use_buffers=True
    ).eval()
    _add_stochastic_depth(network)
    speed_up(network.train())
    groups = [
        {"params": [p for p in network.parameters() if p.ndim > 1], "weight_decay": WEIGHT_DECAY},
        {"params": [p for p in network.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    parts: dict[str, nn.Module | torch.optim.Optimizer] = {
        "network": network,
        "average": average,
        "optimizer": optimizer,
    }
    forward: Callable[[Tensor], Tensor] = network
    step, progress = 0, 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        step, progress = saved["step"], saved["progress"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    torch.manual_seed(step)
    batches, start = len(faces) // BATCH, time.monotonic() - progress * minutes * 60
    while progress < 1:
        for rows in torch.randperm(len(faces))[: batches * BATCH].view(batches, BATCH):
            if (progress := (time.monotonic() - start) / 60 / minutes) >= 1:
                break
            if progress >= FREEZE_AT and forward is network:
                backbone.freeze(FROZEN_STAGES)
                forward = torch.compile(network, dynamic=False)
            for group in optimizer.param_groups:
                group["lr"] = LEARNING_RATE * min(progress / WARM_UP, 1 - progress)
            inputs, targets = augment(faces[rows], votes[rows], backbone.side)
            with torch.autocast("cpu", torch.bfloat16):
                outputs = forward(inputs.expand(-1, 3, -1, -1))
            optimizer.zero_grad()
            cross_entropy(outputs.float(), targets).backward()
            optimizer.step()
            step += 1
            if step % AVERAGE_EVERY == 0:
                average.update_parameters(network)
        states = {name: part.state_dict() for name, part in parts.items()}
        with replacing(checkpoint) as temporary:
            torch.save(states | {"step": step, "progress": progress}, temporary)
        report(step, average.module)
    return average.module
