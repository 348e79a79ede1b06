"""Training folds in stacked groups, and carrying on more modestly when a GPU refuses."""

import copy
import gc
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import torch
from torch import Tensor

from fer.core.errors import UserError
from fer.core.method import Cluster, Fold
from fer.core.progress import log
from fer.training.capture import CaptureFailed, is_out_of_memory
from fer.training.feed import Feed
from fer.training.journal import Journal
from fer.training.kernels import exact_kernels
from fer.training.optimisers import why_not_stackable
from fer.training.sources import Fetcher, device_memory
from fer.training.stack import Stack
from fer.training.step import autocast, diverged
from fer.training.trainee import Trainee
from fer.training.trainer import FoldTrainer

_MOST_VALUES = 2**31 - 1  # in one tensor; many of CUDA's kernels index with 32 bits


def feed_for(trainees: Sequence[Trainee], fetcher: Fetcher, cluster: Cluster) -> Feed:
    step = trainees[0].step
    dtype = next(step.parameters(), torch.empty(0)).dtype
    folds, score_maps = [t.fold for t in trainees], [t.score_map for t in trainees]
    return Feed(fetcher, folds, score_maps, step.config, cluster, dtype)


def train_together(
    trainees: Sequence[Trainee],
    fetcher: Fetcher,
    cluster: Cluster,
    journal: Journal | None = None,
    capture: bool = True,
) -> None:
    """Train one stack of networks in place. A journal goes with a single network."""
    trainer = FoldTrainer([t.step for t in trainees], feed_for(trainees, fetcher, cluster), capture)
    start = journal.resume(trainer) if journal else 0
    watched = journal is not None or trainees[0].held is not None
    unread = []
    for epoch, losses in () if trainees[0].stopped else trainer.epochs(start):
        if not watched:  # reading the losses now would make the CPU wait for the GPU
            unread.append(losses)
            continue
        if not losses.isfinite().all():
            raise diverged(epoch)
        trainer.stack.unstack()
        others = journal.training_metrics(trainer) if journal else {}
        for trainee, loss in zip(trainees, losses.tolist(), strict=True):
            trainee.end_epoch({"train_loss": loss, **others})
        if journal:
            journal.log_epoch()
            journal.save(trainer)
        if all(trainee.stopped for trainee in trainees):
            break
    trainer.optimizer.zero_grad()
    trainer.stack.unstack()
    for losses in torch.stack(unread).tolist() if unread else ():
        for trainee, loss in zip(trainees, losses, strict=True):
            trainee.end_epoch({"train_loss": loss})


def train_in_groups(
    folds: Sequence[Fold],
    start: Callable[[Fold], Trainee],
    journal_of: Callable[[Trainee], Journal | None],
    at_once: int,
    cluster: Cluster,
) -> Iterator[Trainee]:
    """Yield each fold's trained network, in order.

    If capture or memory fails, the group starts afresh: without a CUDA graph, in halves, or with
    its data left in the cache. That costs time and never the run.

    Args:
        start: Returns a fold's untrained network, on the device.
    """
    capture, stream, fetcher = True, False, None
    for _, alike in groupby(folds, key=lambda fold: fold.epoch_size):
        waiting = list(alike)
        while waiting:
            trainees, size = [], min(at_once, len(waiting))
            try:
                trainees = [start(fold) for fold in waiting[:size]]
                fetcher = fetcher or _fetcher(trainees[0], stream)
                journal = journal_of(trainees[0])
                with exact_kernels(fetcher.device):
                    train_together(trainees, fetcher, cluster, journal, capture)
            except CaptureFailed as error:
                capture = False
                log.warning("warning: training again without a CUDA graph: %s", error)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if size > 1:
                    at_once = size // 2
                    log.warning("warning: out of GPU memory; training %d folds at once", at_once)
                elif cluster.size == 1 and not stream:
                    capture, stream, fetcher = False, True, None
                    log.warning("warning: out of GPU memory; streaming the data from the cache")
                else:
                    raise UserError(
                        "the GPU has too little free memory for one training step",
                        "Lower --set batch_size, or free the GPU.",
                    ) from None
            else:
                if journal:
                    journal.close()
                yield from trainees
                del waiting[:size]
                continue
            del trainees
            gc.collect()
            torch.cuda.empty_cache()


def _fetcher(trainee: Trainee, stream: bool) -> Fetcher:
    device = trainee.score_map.scale.device
    return Fetcher(trainee.sources, trainee.step.config.augmentation, device, stream)


def copies_that_fit(trainee: Trainee, memory: int | None = None) -> int:
    """Return how many copies can train at once, by trying a real step with two.

    Args:
        memory: Half of this is used. By default it is this process's share of the GPU.
    """
    config, device = trainee.step.config, trainee.score_map.scale.device
    reason = why_not_stackable(config.optimisation)
    try:
        per_copy, largest = (0, 0) if reason else _needs_of_a_copy(trainee)
    except (RuntimeError, ValueError) as error:  # such as an LSTM, or branching on a tensor's value
        reason = str(error).strip().partition("\n")[0]
        if is_out_of_memory(error):
            reason = "two copies don't fit in the GPU's memory"
    if reason:
        log.info("training one fold at a time, because the network can't be stacked: %s", reason)
        return 1
    wanted = config.execution.stack or (memory or device_memory(device)) // 2 // per_copy
    return max(1, min(wanted, _MOST_VALUES // largest))


def _needs_of_a_copy(trainee: Trainee) -> tuple[int, int]:
    """Return its bytes, and how many values its largest tensor has."""
    saved, largest = 0, 2

    def count(tensor: Tensor) -> Tensor:
        nonlocal saved, largest
        saved, largest = saved + tensor.nbytes, max(largest, tensor.numel())
        return tensor.detach()  # the tensor itself would keep its graph alive after a failure

    feed = feed_for([trainee] * 2, _fetcher(trainee, stream=True), Cluster())
    stack = Stack([copy.deepcopy(trainee.step) for _ in range(2)])
    batch = next(feed.each_batch(stack.first, 0))
    with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
        with autocast(feed.config.execution, feed.device):
            losses = stack(batch)[1]
        losses.sum().backward()
    weights = sum(tensor.nbytes for tensor in (stack.parameters | stack.buffers).values())
    inputs = sum(values.nbytes for values in batch.inputs.values())
    # Weights have the plain networks, gradients and two moments beside them. Activations double in
    # the backward pass, and augmentation makes copies of the inputs.
    return (5 * weights + 2 * saved + 4 * inputs) // 2, largest // 2
