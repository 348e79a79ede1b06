"""The training loop, arranged to fit many epochs into an hour of one CPU core."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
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
WEIGHT_DECAY = 0.05
WARM_UP = 0.02
DROP_PATH = 0.1
FROZEN_STAGES = 3
AVERAGE_EVERY, AVERAGE_DECAY = 16, 0.98
TEACHERS_SHARE, TEACHING_TEMPERATURE = 0.8, 2.0


@dataclass(frozen=True)
class Stage:
    """One run of training.

    Attributes:
        epochs_unfrozen: The first layers have the largest maps and few weights. They adapt early,
            and a step without their gradients is much quicker, so they then stay as they are.
        checkpoint: Written after each epoch. Training carries on from it if it exists.
        teachers: Networks whose mean logits the network learns to give, on the same changed
            images (Hinton et al., 2015; Beyer et al., 2022).
    """

    epochs: int
    epochs_unfrozen: int
    learning_rate: float
    checkpoint: Path
    teachers: Sequence[nn.Module] = ()


def _add_stochastic_depth(network: nn.Module) -> None:
    blocks = [module for module in network.modules() if isinstance(module, InvertedResidual)]
    for depth, block in enumerate(blocks):
        block.drop_path = DropPath(DROP_PATH * depth / len(blocks))


def _loss(outputs: Tensor, votes: Tensor, lessons: list[Tensor]) -> Tensor:
    loss = cross_entropy(outputs, votes)
    if not lessons:
        return loss
    taught = (torch.stack(lessons).float().mean(0) / TEACHING_TEMPERATURE).softmax(1)
    following = cross_entropy(outputs / TEACHING_TEMPERATURE, taught) * TEACHING_TEMPERATURE**2
    return loss.lerp(following, TEACHERS_SHARE)


def fit(
    network: nn.Module,
    faces: Tensor,
    votes: Tensor,
    stage: Stage,
    report: Callable[[int, nn.Module], None],
) -> nn.Module:
    """Train on soft labels, and return the moving average of the weights.

    Args:
        faces: (count, 1, side, side), from 0 to 1.
        report: Called after each epoch, with the epochs so far and the average.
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
    teachers = [
        torch.compile(teacher, dynamic=False, options={"freezing": True})
        for teacher in stage.teachers
    ]
    done, batches = 0, len(faces) // BATCH
    if stage.checkpoint.exists():
        saved = torch.load(stage.checkpoint, weights_only=True)
        done = saved["epochs"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    for epoch in range(done, stage.epochs):
        torch.manual_seed(epoch)
        if epoch >= stage.epochs_unfrozen and forward is network:
            backbone.freeze(FROZEN_STAGES)
            forward = torch.compile(network, dynamic=False)
        order = torch.randperm(len(faces))[: batches * BATCH].view(batches, BATCH)
        for step, rows in enumerate(order, epoch * batches):
            progress = step / (stage.epochs * batches)
            for group in optimizer.param_groups:
                group["lr"] = stage.learning_rate * min(progress / WARM_UP, 1 - progress)
            inputs, targets = augment(faces[rows], votes[rows], backbone.side)
            inputs = inputs.expand(-1, 3, -1, -1)
            with torch.autocast("cpu", torch.bfloat16):
                outputs = forward(inputs)
                with torch.no_grad():
                    lessons = [teacher(inputs) for teacher in teachers]
            optimizer.zero_grad()
            _loss(outputs.float(), targets, lessons).backward()
            optimizer.step()
            if step % AVERAGE_EVERY == 0:
                average.update_parameters(network)
        states = {name: part.state_dict() for name, part in parts.items()}
        with replacing(stage.checkpoint) as temporary:
            torch.save(states | {"epochs": epoch + 1}, temporary)
        report(epoch + 1, average.module)
    return average.module
