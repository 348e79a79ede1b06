"""Fixed transforms and backbones from a method's settings, for classifiers and networks alike."""

from fer.core.method import Task
from fer.core.segments import WHOLE_FACE
from fer.core.settings import Document, arguments_for, parameters_of
from fer.core.views import FLOW, FRAME
from fer.features.base import Feature
from fer.features.catalog import FEATURES
from fer.features.segments import Segmented
from fer.models.backbone import ALEXNETS, Backbone, BackboneSettings


def backbone_keys(name: str) -> set[str]:
    return set(BackboneSettings.model_fields) - (set() if name in ALEXNETS else {"layer"})


def transform_keys(name: str) -> set[str]:
    return set(parameters_of(FEATURES[name])) - {"view"} | {"segments"}


def build_transform(name: str, document: Document, flow: bool) -> tuple[Feature, Document]:
    """Return a fixed transform on its segments, and the settings that decide its output."""
    arguments = arguments_for(FEATURES[name], {**document, "view": FLOW if flow else FRAME})
    segments = str(document.get("segments", WHOLE_FACE))
    return on_segments(FEATURES[name](**arguments), segments), {
        name: arguments | {"view": flow},
        "on": segments,
    }


def build_backbone(
    name: str, document: Document, task: Task, flow: bool
) -> tuple[Feature, Document]:
    """Return a backbone, and the settings that with its weights decide its output."""
    settings = BackboneSettings.pick(document)
    backbone = Backbone(
        name, settings, FLOW if flow else FRAME, load=not task.restoring and "from" not in document
    )
    return backbone, {name: settings.model_dump(exclude={"weights"})}


def on_segments(feature: Feature, segments: str) -> Feature:
    return feature if segments == WHOLE_FACE else Segmented(feature, segments)
