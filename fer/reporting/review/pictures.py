"""Prepared rows as small pictures for a page."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import numpy as np

from fer.core.recipe import Recipe
from fer.core.run import MethodInfo
from fer.core.samples import Samples
from fer.core.views import FLOW, FLOW_VIEWS, SEQUENCE, ViewName
from fer.prepare.corpus import prepare_corpus

_LARGEST_SIDE = 128
_JPEG_QUALITY = 88
_FRAMES_SHOWN = 6
_FULL_COLOUR = 4  # a flow map's spread is near 1
_CONTEXT: tuple[ViewName, ...] = ("onset", "apex", "flow")


class Slot(NamedTuple):
    """One picture on a method's cards.

    Attributes:
        album: A position in `Pictures.albums`.
        context: The method doesn't read this picture, which only helps to judge a clip.
    """

    title: str
    album: int
    context: bool


@dataclass(frozen=True)
class Pictures:
    """The pictures of a review.

    Attributes:
        albums: `data:` addresses by sample id. A sample that couldn't be prepared has none.
        slots: By method.
        frames: By sample id, a clip's annotated frames in words.
        caveats: How the pictures may differ from what the methods saw.
    """

    albums: list[dict[str, str]] = field(default_factory=list)
    slots: dict[str, list[Slot]] = field(default_factory=dict)
    frames: dict[str, str] = field(default_factory=dict)
    has_flow: bool = False
    caveats: list[str] = field(default_factory=list)


def shown_recipes(method: MethodInfo, samples: Samples) -> list[Recipe]:
    """Return what a method read and, where that is a clip's apex or motion, its context."""
    own = method.recipes or _recipes_in_format_1(method.settings, samples)
    shown = []
    for recipe in own:
        if samples.kind == "clip" and not recipe.source and recipe.view is not SEQUENCE:
            read = {other.clip for other in own if not other.source}
            wanted = [view for view in _CONTEXT if view == recipe.clip or view not in read]
            shown += [recipe.model_copy(update={"clip": view}) for view in wanted]
        shown.append(recipe)
    return list(dict.fromkeys(shown))


def _recipes_in_format_1(settings: Mapping[str, Any], samples: Samples) -> list[Recipe]:
    """Format 1 stored no recipes, only the settings that were given."""
    if members := settings.get("members"):
        return [one for member in members.values() for one in _recipes_in_format_1(member, samples)]
    view = "flow" if samples.kind == "flow" else "apex"
    return [Recipe.pick({"clip": view, **settings, "input": samples.input})]


def titles(recipe: Recipe, is_clip: bool) -> list[str]:
    """Return a title for each picture of a row."""
    if recipe.view is SEQUENCE:
        names = [f"frame {at + 1}" for at in _frames(recipe.frames)]
    elif recipe.clip in FLOW_VIEWS:
        names = [recipe.clip.replace("_", " "), "strain"]
    else:
        names = [recipe.clip if is_clip else "crop"]
    return [f"{recipe.source} {name}".strip() for name in names]


def draw(methods: Mapping[str, MethodInfo], samples: Samples, sources: list[str]) -> Pictures:
    """Prepare the samples as each method did, from the cache where it still has them."""
    albums, first_album = list[dict[str, str]](), dict[Recipe, int]()
    slots: dict[str, list[Slot]] = {name: [] for name in methods}
    for name, method in methods.items():
        for recipe in shown_recipes(method, samples):
            if recipe not in first_album:
                first_album[recipe] = len(albums)
                albums += _albums(samples, recipe, sources)
            context = bool(method.recipes) and recipe not in method.recipes
            named = enumerate(titles(recipe, samples.kind == "clip"), first_album[recipe])
            slots[name] += [Slot(title, album, context) for album, title in named]
    has_flow = any(recipe.view is FLOW for recipe in first_album)
    return Pictures(albums, slots, dict(_annotated_frames(samples)), has_flow)


def _annotated_frames(samples: Samples) -> Iterator[tuple[str, str]]:
    for sample in samples:
        frames = {"onset": sample.onset, "apex": sample.apex, "offset": sample.offset}
        if known := [f"{name} {number}" for name, number in frames.items() if number is not None]:
            yield sample.id, f"annotated: {', '.join(known)}"


def _albums(samples: Samples, recipe: Recipe, sources: list[str]) -> list[dict[str, str]]:
    albums: list[dict[str, str]] = [{} for _ in titles(recipe, False)]
    corpus = prepare_corpus(samples, [recipe], sources)
    for row in corpus.usable:
        addresses = _addresses(corpus.arrays[recipe].data[row], recipe)
        for album, address in zip(albums, addresses, strict=True):
            album[samples.rows[row].id] = address
    return albums


def _addresses(row: np.ndarray, recipe: Recipe) -> Sequence[str]:
    if recipe.view is FLOW:
        strain = 255 - 255 * (row[..., 2] - row[..., 2].min()) / (1.5 * _FULL_COLOUR)
        planes = flow_colours(row), strain.clip(0, 255).astype(np.uint8)
        return [_address(plane, "png") for plane in planes]
    images = row[_frames(len(row))] if recipe.view is SEQUENCE else row[None]
    return [_address(image, "jpeg") for image in images]


def _frames(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, _FRAMES_SHOWN)).round().astype(int)


def flow_colours(flow: np.ndarray) -> np.ndarray:
    """Return RGB whose hue is the direction, clockwise from red for rightwards. Rest is white."""
    across, down = flow[..., 0], flow[..., 1]
    hue = np.degrees(np.arctan2(down, across)) % 360
    saturation = np.minimum(np.hypot(across, down) / _FULL_COLOUR, 1)
    colours = cv2.cvtColor(np.dstack([hue, saturation, np.ones_like(hue)]), cv2.COLOR_HSV2RGB)
    return (255 * colours).round().astype(np.uint8)


def _address(image: np.ndarray, kind: str) -> str:
    if len(image) > _LARGEST_SIDE:
        image = cv2.resize(image, (_LARGEST_SIDE, _LARGEST_SIDE), interpolation=cv2.INTER_AREA)
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    options = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY] if kind == "jpeg" else []
    encoded = cv2.imencode(f".{kind}", image, options)[1]
    return f"data:image/{kind};base64,{base64.b64encode(encoded.data).decode()}"
