"""The description of a network that a user wrapped in an `ExpressionModule` themselves."""

from collections.abc import Mapping

import numpy as np
from torch import nn

from fer.core.config import InputsConfig
from fer.core.modelfile import ModelFile, ModelInfo
from fer.core.recipe import Recipe
from fer.core.targets import Target
from fer.methods.configs import FactoryConfig, NetworkConfig, stored_form
from fer.models import networks
from fer.models.spec import spec_of
from fer.training.settings import TrainingConfig
from fer.workflows.datamodules import CorpusDataModule
from fer.workflows.describe import describe


def describe_plain(
    network: nn.Module,
    target: Target,
    training: TrainingConfig,
    data: CorpusDataModule | None,
    shapes: Mapping[str, tuple[int, ...]],
) -> ModelFile | None:
    """Return None if its inputs are nothing that fer could prepare.

    Args:
        shapes: Those of one sample's inputs, which tell the crop size where no datamodule does.
    """
    kind = type(network)
    package, _, module = kind.__module__.rpartition(".")
    model = FactoryConfig(
        network=module.replace("_", "-") if package == networks.__name__ else kind
    )
    if data:
        config = NetworkConfig(inputs=data.inputs, model=model, training=training)
        file = describe(kind.__name__, config, data.corpus, data.job.train)
        return ModelFile(file.info.model_copy(update={"target": target}), {}, file.seen)
    side = next(iter(shapes.values()), (0,))[-1]
    reads_flow = spec_of(network).views == ("flow",)
    if list(shapes.values()) != [(3, side, side)] or not 16 <= side <= (
        256 if reads_flow else 1024
    ):
        return None
    recipe = Recipe(clip="flow", flow_size=side) if reads_flow else Recipe(size=side)
    config = NetworkConfig(
        inputs=InputsConfig(views={recipe.name: recipe}), model=model, training=training
    )
    info = ModelInfo(
        name=kind.__name__,
        architecture=stored_form(config),
        target=target,
        kind="clip" if reads_flow else "still",
        input=recipe.input,
        preparation=[recipe],
    )
    return ModelFile(info, {}, np.empty(0, np.uint64))
