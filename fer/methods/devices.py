"""The device that a user names, checked."""

import re

import torch

from fer.core.errors import UserError


def resolve_device(name: str) -> str:
    """Return `cpu`, `cuda` or `cuda:N`. Only `auto` chooses; a missing device is an error."""
    name = name.strip().lower().replace("gpu", "cuda")
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if gpu := re.fullmatch(r"cuda(?::(\d+))?", name):
        count = torch.cuda.device_count()
        if int(gpu[1] or 0) >= count:
            raise UserError(
                f"the device '{name}' isn't available: PyTorch sees {count} CUDA GPUs",
                "Pass --device cpu, or check the driver and the build of PyTorch.",
            )
        if gpu[1]:
            torch.cuda.set_device(name)
    elif name != "cpu":
        raise UserError(f"unknown device '{name}'", "Choose auto, cpu, cuda or cuda:N.")
    return name


def gpu_count(device: str) -> int:
    """Return how many GPUs a resolved device stands for."""
    return torch.cuda.device_count() if device == "cuda" else int(device != "cpu")
