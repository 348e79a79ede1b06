"""Starting the processes that train one network together."""

import logging
import os
from typing import Any

import torch
from torch import distributed, nn

from fer.core.errors import UserError
from fer.core.method import Cluster


def quieten_lightning() -> None:
    for name in ("lightning.pytorch", "lightning.fabric", "pytorch_lightning"):
        logging.getLogger(name).setLevel(logging.WARNING)


def share_statistics(network: nn.Module, cluster: Cluster) -> None:
    """Give all processes the first one's batch-norm statistics, so that they score alike.

    Otherwise one might stop early, or choose other settings, and leave the rest waiting for it.
    """
    for statistics in network.buffers() if cluster.size > 1 else ():
        distributed.broadcast(statistics, 0)


def environment_plugins(cluster: Cluster) -> list[Any]:
    """Return the plug-in that makes Lightning start the processes itself, where it must.

    Within a Slurm job it would otherwise take the job's tasks for them, however few they are.
    """
    from lightning.fabric.plugins.environments import LightningEnvironment

    tasks = int(os.environ.get("SLURM_NTASKS", 0))
    if cluster.size == 1 or (tasks == 1 and cluster.nodes == 1):
        return [LightningEnvironment()]
    if tasks and tasks != cluster.size and "TORCHELASTIC_RUN_ID" not in os.environ:
        raise UserError(
            f"this Slurm job has {tasks} tasks, and training needs {cluster.size} processes",
            f"Ask for --nodes={cluster.nodes} --ntasks-per-node={cluster.devices}.",
        )
    return []


def launch(device: str, devices: int, nodes: int) -> tuple[str, Cluster]:
    """Start or join the other processes, and return this one's device and place.

    Lightning starts them by running the same command or script again.
    """
    cluster = Cluster(devices, nodes)
    if cluster.size == 1:
        return device, cluster
    kind = torch.device(device).type
    if kind == "cuda" and devices > (torch.cuda.device_count() if device == "cuda" else 1):
        raise UserError(f"--devices {devices} is more GPUs than '{device}' has")
    from lightning.fabric import Fabric

    quieten_lightning()
    named = torch.device(device).index
    fabric = Fabric(
        accelerator=kind,
        devices=devices if named is None else [named],
        num_nodes=nodes,
        strategy="ddp",
        plugins=environment_plugins(cluster),
    )
    fabric.launch()
    return str(fabric.device), Cluster(devices, nodes, fabric.global_rank)
