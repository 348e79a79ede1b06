"""Between a module's tensors and the arrays of a model file."""

import torch
from torch import nn

from fer.core.errors import UserError
from fer.core.method import State


def state_of(module: nn.Module) -> State:
    return {key: value.detach().cpu().numpy() for key, value in module.state_dict().items()}


def load_state(module: nn.Module, state: State) -> None:
    try:
        module.load_state_dict({key: torch.tensor(value) for key, value in state.items()})
    except RuntimeError as error:
        raise UserError(
            "the model's weights don't fit its architecture", *str(error).splitlines()[1:4]
        ) from None
