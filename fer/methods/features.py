"""The features of a pair: a fixed transform, a backbone or a trained model's embedding."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from torch import Tensor, nn

from fer.core.cache import digest
from fer.core.config import InputsConfig
from fer.core.errors import UserError, unknown
from fer.core.method import Prepared, Task
from fer.core.recipe import Recipe
from fer.core.settings import Document, Settings
from fer.core.views import FLOW, View, ViewName
from fer.features.base import Feature
from fer.features.catalog import FEATURES
from fer.features.frames import PerFrame, Pool
from fer.methods import network_keys
from fer.methods.architecture import blank_inputs, build_architecture, require_built_in
from fer.methods.baseline import relative_rows
from fer.methods.bases import network_of, open_model
from fer.methods.configs import FeaturesConfig, NetworkConfig
from fer.methods.encoding import encode_rows
from fer.methods.inputs import INPUT_KEYS, resolve_inputs
from fer.methods.keys import Keys, keys_in
from fer.methods.network_model import network_state
from fer.methods.parts import (
    SegmentKeys,
    backbone_defaults,
    backbone_keys,
    build_backbone,
    build_transform,
    on_segments,
    transform_arguments,
    transform_keys,
)
from fer.models.backbone import ALEXNETS, Backbone, BackboneSettings, is_timm_model, resize
from fer.models.calling import find_classifier, scored_output
from fer.models.state import load_state
from fer.models.video import backbone_class
from fer.models.weights import VIDEO_NETWORKS

EMBEDDING = "embedding"


class _PoolKeys(Settings):
    """How an image feature reads a sequence.

    Attributes:
        pool: Joins the frames by their `mean` or `max`; `none` keeps a step for each frame.
    """

    pool: Pool = "mean"


def feature_keys(name: str) -> Keys:
    common = keys_in(SegmentKeys, _PoolKeys) | INPUT_KEYS
    if name in FEATURES:
        return transform_keys(name) | common
    if name == EMBEDDING:
        return {"from": keys_in(network_keys.StartKeys)["from"]} | common
    if name not in (*ALEXNETS, *VIDEO_NETWORKS) and not is_timm_model(name):
        error = unknown("features", name, [*FEATURES, *ALEXNETS, *VIDEO_NETWORKS, EMBEDDING])
        raise UserError(*error.args, "or a timm backbone such as resnet18, or a model file")
    return backbone_keys(name) | common


def resolve_features(
    document: Document, task: Task, in_time: bool
) -> tuple[InputsConfig, FeaturesConfig]:
    """With `in_time`, an image feature by default gives a step for each frame of a clip."""
    name = document["features"]
    feature_keys(name)
    pool = _PoolKeys.pick({"pool": "none"} if in_time else {}, document).pool
    config: Document = {
        "features": name,
        "segments": SegmentKeys.pick(document).segments,
        "pool": pool,
    }
    views = (FEATURES.get(name) or backbone_class(name)).views
    defaults = backbone_defaults(name)
    if name in FEATURES:
        config["arguments"] = transform_arguments(name, document)
    elif name == EMBEDDING:
        config |= _embedding_config(document, task)
        trained_on = config["base"].inputs.first
        views = ("sequence",) if trained_on.clip == "sequence" else views
        defaults = (
            {}
            if trained_on.clip == "apex"
            else {"clip": trained_on.clip, "frames": trained_on.frames}
        )
    else:
        config["backbone_settings"] = BackboneSettings.pick(document)
        if not config["backbone_settings"].pretrained:
            raise UserError(
                f"{name} has nothing to learn its weights from when it only gives features",
                "Leave out weights=none, or name a network such as alexnet-softmax before it: "
                "--set alexnet-softmax.weights=none.",
            )
    readable: tuple[ViewName, ...] = views
    if "apex" in views:
        readable = ("sequence", *views) if in_time else (*views, "sequence")
    return resolve_inputs(defaults | document, task, readable, name), FeaturesConfig(**config)


def _embedding_config(document: Document, task: Task) -> Document:
    if task.restoring:  # format 1 kept the base network's keys, and its number of classes
        keys = document["base"]
        base = network_keys.resolve(keys, replace(task, kind="clip"))
        return {"start_from": document.get("from"), "base": base, "base_outputs": keys["classes"]}
    if not (model := document.get("from")):
        raise UserError("the features 'embedding' need a trained network", "Pass --from MODEL.")
    base = network_of(model)
    require_built_in(base, model)
    if len(base.inputs.views) > 1 or base.inputs.baseline != "none":
        raise UserError(f"{model} needs several inputs, so it can't give features of one")
    return {"start_from": model, "base": base, "base_outputs": len(open_model(model).info.classes)}


class _Embedding(Feature):
    """What the classifier of a trained network reads."""

    exact = False

    def __init__(self, base: NetworkConfig, outputs: int, weights: str | None) -> None:
        super().__init__()
        require_built_in(base, "the model")
        self.network, self.side = (
            build_architecture(base, outputs, load=False)(),
            base.inputs.first.shape[-2],
        )
        self.views = ("sequence",) if base.inputs.first.clip == "sequence" else Backbone.views  # type: ignore[misc]
        if weights:
            load_state(self.network, network_state(open_model(weights).state))
        if classifier := find_classifier(self.network, blank_inputs(base.inputs, 2)):
            self.network.set_submodule(classifier, nn.Identity())

    def forward(self, inputs: Tensor) -> Tensor:
        images = resize(inputs.flatten(0, -4), self.side).unflatten(0, (-1, *inputs.shape[1:-3]))
        return scored_output(self.network(images)).flatten(1)[:, None]


def _extractor(config: FeaturesConfig, view: View, load: bool) -> tuple[Feature, str]:
    """Return the module for one kind of view, and a key of what decides its output."""
    if config.features in FEATURES:
        return build_transform(config.features, config.arguments, config.segments, view)
    whole: Feature
    if config.base and config.base_outputs:
        trained_on = config.base.inputs.first
        if (view is FLOW) != (trained_on.view is FLOW):
            raise UserError(f"that model reads '{trained_on.clip}', which these samples don't give")
        whole = _Embedding(config.base, config.base_outputs, config.start_from if load else None)
        key = digest(config.base.model_dump(include={"model", "inputs"}))
    else:
        whole, key = build_backbone(
            config.features, config.backbone_settings or BackboneSettings(), view, load
        )
    module = on_segments(whole, config.segments)
    return module, key if module is whole else digest(key, config.segments)


class FeatureStep:
    """Prepared rows to (rows, steps, width) features, shared between methods by the cache.

    Attributes:
        modules: For each view. The features of several views are joined as one step.
    """

    def __init__(self, inputs: InputsConfig, config: FeaturesConfig, task: Task) -> None:
        self.inputs, self.device = inputs, task.device
        self.modules: dict[str, Feature] = {}
        self._keys = {}
        for name, recipe in inputs.views.items():
            module, key = _extractor(config, recipe.view, load=not task.restoring)
            if recipe.clip == "sequence" and "sequence" not in module.views:
                module, key = PerFrame(module, config.pool), f"{key} {config.pool}"
            self.modules[name], self._keys[name] = module.eval().requires_grad_(False), key

    @property
    def module(self) -> nn.Module:
        """Holds all the weights."""
        first, *others = self.modules.values()
        return nn.ModuleList([first, *others]) if others else first

    @property
    def histogram(self) -> bool:
        return self.inputs.baseline == "none" and all(
            one.histogram for one in self.modules.values()
        )

    def encode(self, prepared: Prepared, mirrored: bool = False) -> np.ndarray:
        def read(recipes: Mapping[str, Recipe]) -> np.ndarray:
            first, *others = (
                np.asarray(
                    encode_rows(self.modules[n], self._keys[n], prepared[r], self.device, mirrored)
                )
                for n, r in recipes.items()
            )
            return (
                np.concatenate([f.reshape(len(f), 1, -1) for f in (first, *others)], 2)
                if others
                else first
            )

        return np.asarray(relative_rows(read, self.inputs, prepared))
