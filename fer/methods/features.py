"""The features of a method: a fixed transform, a backbone or a trained model's embedding."""

import numpy as np

from fer.core.errors import UserError, unknown
from fer.core.method import Prepared, State, Task
from fer.core.segments import WHOLE_FACE
from fer.core.settings import Document, Settings
from fer.core.views import ViewName
from fer.features.catalog import FEATURES
from fer.features.frames import PerFrame, Pool
from fer.methods.encoding import encode_rows
from fer.methods.parts import (
    backbone_keys,
    build_backbone,
    build_transform,
    on_segments,
    transform_keys,
)
from fer.methods.recipes import RECIPE_KEYS, recipe_for
from fer.methods.transfer import embedding_of
from fer.models.backbone import ALEXNETS, Backbone, BackboneSettings, is_timm_model
from fer.models.state import load_state, state_of

EMBEDDING = "embedding"


class _Layout(Settings):
    segments: str = WHOLE_FACE
    pool: Pool = "mean"


class FeatureStep:
    """Prepared rows to (rows, steps, width) features, shared between methods by the cache."""

    def __init__(self, document: Document, task: Task, in_time: bool = False) -> None:
        """With `in_time`, an image feature by default gives a step for each frame of a clip."""
        name, layout = (
            document["features"],
            _Layout.pick({"pool": "none"} | document if in_time else document),
        )
        self.keys(document)
        views: tuple[ViewName, ...] = FEATURES.get(name, Backbone).views
        per_frame = "apex" in views and "sequence" not in views
        if per_frame:
            views = ("sequence", *views) if in_time else (*views, "sequence")
        self.recipe = recipe_for(document, task, views, name)
        flow = self.recipe.clip == "flow"
        if name in FEATURES:
            self.module, self.settings = build_transform(name, document, flow)
        else:
            if name == EMBEDDING:
                whole = embedding_of(document, task, flow)
                self.settings = {EMBEDDING: document["base"]}
            elif not BackboneSettings.pick(document).pretrained:
                raise UserError(
                    f"{name} has nothing to learn its weights from when it only gives features",
                    "Leave out weights=none, or name a network such as alexnet-softmax before it: "
                    "--set alexnet-softmax.weights=none.",
                )
            else:
                whole, self.settings = build_backbone(name, document, task, flow)
            self.module = on_segments(whole, layout.segments)
            if whole is not self.module:
                self.settings["on"] = layout.segments
        if per_frame and self.recipe.clip == "sequence":
            self.module = PerFrame(self.module, layout.pool)
            self.settings["pool"] = layout.pool
        self.module.eval().requires_grad_(False)
        self.device = task.device

    @staticmethod
    def keys(document: Document) -> set[str]:
        name = document["features"]
        common = {*RECIPE_KEYS, *_Layout.model_fields}
        if name in FEATURES:
            return common | transform_keys(name)
        if name == EMBEDDING:
            return common | {"from"}
        if name not in ALEXNETS and not is_timm_model(name):
            error = unknown("features", name, [*FEATURES, *ALEXNETS, EMBEDDING])
            raise UserError(*error.args, "or a timm backbone such as resnet18, or a model file")
        return common | backbone_keys(name)

    def encode(self, prepared: Prepared, mirrored: bool = False) -> np.ndarray:
        return encode_rows(self.module, self.settings, prepared[self.recipe], self.device, mirrored)

    def state(self) -> State:
        return state_of(self.module)

    def restore(self, state: State) -> None:
        load_state(self.module, state)
