"""A network as a `Method`: fixed branches computed once, and the rest trained in each fold."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from fer.classical.sections import section
from fer.core.errors import UserError
from fer.core.method import Fold, Method, Model, Prepared, Size, State, Task
from fer.core.modelfile import ModelFile
from fer.core.progress import log
from fer.core.targets.multilabel import best_thresholds
from fer.evaluation.worker import gpu_share
from fer.methods.architecture import (
    BranchedArchitecture,
    blank_inputs,
    build_architecture,
)
from fer.methods.bases import open_base
from fer.methods.configs import BranchedConfig, NetworkConfig
from fer.methods.inner import held_out_scores
from fer.methods.network_inputs import feature_sources, view_sources
from fer.methods.network_model import (
    SCORE_MAP,
    NetworkInputs,
    NetworkModel,
    network_state,
    score_map_state,
)
from fer.methods.pretraining import Pretraining, pretraining_config
from fer.methods.transfer import Trained, Transfer
from fer.models.branched import BranchedNetwork
from fer.models.calling import call_network, find_classifier, scored_output
from fer.models.freezing import freeze
from fer.models.state import load_state
from fer.training.groups import copies_that_fit, train_in_groups
from fer.training.journal import Journal
from fer.training.score_map import ScoreMap
from fer.training.settings import OWN_LOSS
from fer.training.sources import Sources, scoring_batches
from fer.training.step import TrainingStep
from fer.training.stopping import BestEpoch, hold_out
from fer.training.trainee import Trainee

_ROWS_FOR_BALANCE = 1024
_FOLDS_FOR_THRESHOLDS = 3


class NetworkMethod(Method):
    """A built-in network or a user's own.

    Args:
        whole: Run the whole network at each step, even if only its head trains.

    Attributes:
        head_only: The branches are computed once, and the head trains on their features.
        classifier: The name of the layer that has a row for each output.
    """

    config: NetworkConfig
    trains_in_epochs = True

    def __init__(self, config: NetworkConfig, task: Task, whole: bool = False) -> None:
        self.config, self.task, self.fits_on_gpu = config, task, task.device != "cpu"
        changes_pixels = config.training.augmentation.changes_pixels
        self.head_only = config.has_fixed_branches and not changes_pixels and not whole
        load = not task.restoring and not config.base_model
        with torch.random.fork_rng([]):  # a frozen backbone without weights is still repeatable
            torch.default_generator.manual_seed(0)
            self.architecture = build_architecture(config, len(task.target.names), load)
            network = self.architecture(shared=True)
        self._check_output(network)
        self.classifier = find_classifier(network, blank_inputs(config.inputs, 2))
        self.transfer: Transfer | None = None
        self.pretraining: Pretraining | None = None
        if config.base_model and not task.restoring:
            self.transfer = self._plan_transfer(
                _trained(config.base_model), network, config.start.keeps_head
            )
            self.transfer.apply(network)  # the branches that folds share start from it too
            log.info(self.transfer.summary)
        self._at_once: dict[float, int] = {}

    @torch.no_grad()
    def _check_output(self, network: nn.Module) -> None:
        if isinstance(network, BranchedNetwork):
            return
        blank, shape = blank_inputs(self.config.inputs, 2), (2, len(self.task.target.names))
        given = ", ".join(f"{name} {tuple(values.shape)}" for name, values in blank.items())
        expected = f"It should map {given} to {shape}."
        try:
            output = scored_output(call_network(network.eval(), blank))
        except (RuntimeError, TypeError) as error:
            raise UserError(
                f"the network fails: {error}", expected, "See --set size and views."
            ) from error
        if getattr(output, "shape", None) != shape:
            raise UserError(f"the network gives {getattr(output, 'shape', type(output))}", expected)

    def _plan_transfer(self, trained: Trained, network: nn.Module, keeps_head: bool) -> Transfer:
        skipped = "head." if isinstance(network, BranchedNetwork) and not keeps_head else None
        return Transfer.plan(trained, network, self.classifier, self.task.target.names, skipped)

    def encode(self, prepared: Prepared) -> NetworkInputs:
        config, task = self.config, self.task
        if self.head_only:
            assert isinstance(self.architecture, BranchedArchitecture)
            mirror = config.training.augmentation.mirror and not task.restoring
            sources = feature_sources(self.architecture, prepared, mirror, task.device)
        else:
            sources = view_sources(config.inputs, prepared)
        second = (
            prepared.second_corpora.get(config.start.pretrain) if config.start.pretrain else None
        )
        if second is None:
            return NetworkInputs(sources)
        if self.pretraining is None:
            own_task = replace(second.task, device=task.device, cluster=task.cluster)
            self.pretraining = Pretraining(
                NetworkMethod(pretraining_config(config, task, own_task), own_task)
            )
        return NetworkInputs(sources, (second, self.pretraining.method.encode(second.prepared)))

    def encodes_like(self, other: Method) -> bool:
        if not isinstance(other, NetworkMethod) or self.config.start.pretrain:
            return False

        def facts(method: NetworkMethod) -> object:
            config, model = method.config, method.config.model
            if not (method.head_only and isinstance(model, BranchedConfig)):
                return config.inputs, config.start.pretrain
            branches = model.model_copy(update={"layers": None})
            return config.inputs, branches, config.start, config.training.augmentation.mirror

        return facts(self) == facts(other)

    def start(
        self, inputs: NetworkInputs, fold: Fold, pretrained: Trained | None = None
    ) -> Trainee:
        """Return the fold's untrained network on the device, scaled to its training rows."""
        config, training, target = self.config, self.config.training, self.task.target
        held = None
        if training.stopping.holdout:
            fold, held = hold_out(fold, training.stopping.holdout, target)
        torch.manual_seed(fold.seed)
        backbone = getattr(config.model, "backbone_settings", None)
        from_scratch = backbone is not None and not backbone.pretrained and not config.base_model
        network = self.architecture(shared=self.head_only, redraw=from_scratch)
        transfer = self._plan_transfer(pretrained, network, True) if pretrained else self.transfer
        if transfer:
            transfer.apply(network, skipped="branches." if self.head_only else None)
        network.to(self.task.device)
        freeze(network, config.start.freeze, self.classifier)
        if isinstance(network, BranchedNetwork) and not (
            transfer and "head.balance.mean" in transfer.tensors
        ):
            self._balance(network, inputs.sources, fold)
        score_map = ScoreMap(target)
        # A user's own loss compares the outputs with the labels as they are.
        if target.link == "identity" and not (
            training.own_steps or training.objective.loss == OWN_LOSS
        ):
            score_map.standardise(fold.labels)
        views = {name: source.view for name, source in inputs.sources.items()}
        step = TrainingStep(
            network.get_submodule("head") if self.head_only else network, views, target, training
        )
        best = BestEpoch.of(training.stopping, target) if training.stopping.judges else None
        device = self.task.device
        return Trainee(
            network, step.to(device), score_map.to(device), inputs.sources, fold, held, best
        )

    @torch.no_grad()
    def _balance(self, network: BranchedNetwork, sources: Sources, fold: Fold) -> None:
        if self.config.has_fixed_branches or len(network.branches) > 1:
            rows, device = fold.rows[:: -(-len(fold.rows) // _ROWS_FOR_BALANCE)], self.task.device
            if self.head_only:
                features = torch.from_numpy(sources["features"].data[rows]).to(device)
            else:
                parts = []
                for batch in scoring_batches(sources, rows, device):
                    mirrored = {name: sources[name].view.mirror(one) for name, one in batch.items()}
                    variants = (
                        [batch, mirrored] if self.config.training.augmentation.mirror else [batch]
                    )
                    parts += [call_network(network.branches.eval(), one) for one in variants]
                features = torch.cat(parts)
            network.head.balance.fit(features)

    def folds_at_once(self, inputs: NetworkInputs, example: Fold) -> int:
        training, on_gpu = self.config.training, self.task.device != "cpu"
        asked, by_default = (
            training.execution.stack,
            on_gpu and not training.augmentation.albumentations,
        )
        if self.task.cluster.size > 1 or asked == 1 or not (asked or by_default):
            return 1
        if gpu_share() not in self._at_once:  # a worker may have less of a GPU than its parent
            self._at_once[gpu_share()] = copies_that_fit(self.start(inputs, example))
        return self._at_once[gpu_share()]

    def fit_shared(self, inputs: NetworkInputs, fold: Fold) -> None:
        if self.pretraining and inputs.second:
            corpus, encoded = inputs.second
            if len(corpus.allowed_for(fold.rows)) == len(corpus.whole.rows):
                self.pretraining.weights_for([fold], corpus, encoded)

    def fit(self, inputs: NetworkInputs, folds: Sequence[Fold]) -> list[Model]:
        thresholds = self._thresholds(inputs, folds)
        models: list[Model] = []
        for trainee, shift in zip(self._train(inputs, folds), thresholds, strict=True):
            if shift is not None:
                trainee.score_map.offset.copy_(torch.from_numpy(-shift))
            details = trainee.finish()
            models.append(
                NetworkModel(
                    self.config, trainee.network, trainee.score_map, self.head_only, details
                )
            )
        return models

    def _train(self, inputs: NetworkInputs, folds: Sequence[Fold]) -> Iterator[Trainee]:
        pretrained: dict[int, Trained] = {}
        if self.config.start.pretrain:
            assert self.pretraining and inputs.second
            weights = self.pretraining.weights_for(folds, *inputs.second)
            pretrained = dict(zip(map(id, folds), weights, strict=True))

        def start(fold: Fold) -> Trainee:
            return self.start(inputs, fold, pretrained.get(id(fold)))

        if not self.config.training.own_steps:
            at_once = self.folds_at_once(inputs, folds[0]) if len(folds) > 1 else 1
            yield from train_in_groups(folds, start, self._journal, at_once, self.task.cluster)
            return
        from fer.training.own_training import train_own_module  # Lightning takes seconds to import

        for trainee in map(start, folds):
            train_own_module(trainee, self.task.cluster, self._journal(trainee))
            yield trainee

    def _journal(self, trainee: Trainee) -> Journal | None:
        if (session := trainee.fold.session) is None:
            return None
        file = replace(session.describe(self.config), state=score_map_state(trainee.score_map))
        return Journal(session, trainee, file, self.task.cluster)

    def _thresholds(self, inputs: NetworkInputs, folds: Sequence[Fold]) -> list[np.ndarray | None]:
        """Return, for each fold, the output at which each action unit is best called present."""
        training = self.config.training
        if training.objective.thresholds == "fixed":
            return [None] * len(folds)
        objective = training.objective.model_copy(update={"thresholds": "fixed"})
        fixed = copy.copy(self)
        fixed.config = self.config.model_copy(
            update={"training": training.model_copy(update={"objective": objective})}
        )
        margins = held_out_scores(fixed, inputs, folds, _FOLDS_FOR_THRESHOLDS, _margins)
        return [
            None if m is None else best_thresholds(f.labels, m)
            for f, m in zip(folds, margins, strict=True)
        ]

    def restore(self, state: State) -> Model:
        network, score_map = self.architecture(shared=True), ScoreMap(self.task.target)
        load_state(network, network_state(state))
        load_state(score_map, section(SCORE_MAP, state))
        device = self.task.device
        return NetworkModel(self.config, network.to(device), score_map.to(device), self.head_only)

    def size(self) -> Size:
        from torch.utils.flop_counter import FlopCounterMode  # it imports Triton

        network = self.architecture(shared=True).eval()
        device = next(network.parameters(), torch.empty(0)).device
        blank = {name: one.to(device) for name, one in blank_inputs(self.config.inputs, 2).items()}
        # With gradients, torch's attention layers take the path whose arithmetic is counted.
        with FlopCounterMode(display=False) as counter, torch.enable_grad():
            call_network(network.to(device), blank)
        per_sample = counter.get_total_flops() // 2
        return Size(sum(weight.numel() for weight in network.parameters()), per_sample // 2)


def _trained(name: str) -> Trained:
    base = open_base(name)
    if isinstance(base, ModelFile):
        return Trained(name, base.state, base.info.classes)
    log.warning(
        "warning: %s doesn't record its training data, so test faces in it go unnoticed", name
    )
    return Trained(name, base, None)


def _margins(model: NetworkModel, inputs: NetworkInputs, rows: np.ndarray) -> np.ndarray:
    return model.outputs(inputs, rows).cpu().numpy()
