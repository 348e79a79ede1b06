"""Fixed transforms and backbones, for classifiers and networks alike."""

from fer.core.cache import digest
from fer.core.segments import WHOLE_FACE
from fer.core.settings import Document, Settings, arguments_for, plain_defaults
from fer.core.views import FRAME, View
from fer.features.base import Feature
from fer.features.catalog import FEATURES
from fer.features.segments import Segmented
from fer.methods.keys import Keys, keys_in
from fer.models.backbone import ALEXNETS, BackboneSettings
from fer.models.video import VIDEO_FRAMES, backbone_class
from fer.models.weights import VIDEO_NETWORKS


class SegmentKeys(Settings):
    """Where on the face a feature is taken.

    Attributes:
        segments: `face`, a set of segments such as `DOBO`, or one such as `mouth`.
    """

    segments: str = WHOLE_FACE


def backbone_keys(name: str) -> Keys:
    return keys_in(BackboneSettings, without=() if name in ALEXNETS else ("layer",))


def backbone_defaults(name: str | None) -> Document:
    """Return the preparation that suits a backbone."""
    return {"frames": VIDEO_FRAMES} if name in VIDEO_NETWORKS else {}


def transform_keys(name: str) -> Keys:
    return keys_in(FEATURES[name], SegmentKeys, without=("view",))


def transform_arguments(name: str, document: Document) -> Document:
    """Return all of a fixed transform's arguments."""
    return arguments_for(FEATURES[name], plain_defaults(FEATURES[name]) | document)


def build_transform(
    name: str, arguments: Document, segments: str, view: View
) -> tuple[Feature, str]:
    """Return a fixed transform on its segments, and a key of all that decides its output."""
    view = FRAME if view.is_image else view
    checked = arguments_for(FEATURES[name], arguments | {"view": view})
    key = digest(name, checked | {"view": view.is_image}, segments)
    return on_segments(FEATURES[name](**checked), segments), key


def build_backbone(
    name: str, settings: BackboneSettings, view: View, load: bool
) -> tuple[Feature, str]:
    """Return a backbone, and a key of all that decides its output besides its weights."""
    backbone = backbone_class(name)(name, settings, view, load)
    return backbone, digest(name, settings.model_dump(exclude={"weights"}))


def on_segments(feature: Feature, segments: str) -> Feature:
    return feature if segments == WHOLE_FACE else Segmented(feature, segments)
