"""A method's keys to the views that it reads, and the recipe of each."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import field_validator

from fer.core.config import Baseline, InputsConfig
from fer.core.errors import UserError, unknown
from fer.core.method import Task
from fer.core.recipe import REFERENCE, Recipe
from fer.core.samples import Input, Kind
from fer.core.settings import Document, Settings
from fer.core.views import VIEWS, ViewName
from fer.methods.keys import keys_in


class InputKeys(Settings):
    """What a method reads.

    Attributes:
        views: The inputs by name: views of a clip, or a table's further `path NAME` columns.
        baseline: Describes each sample relative to the mean of its `subject`'s samples, or to its
            `reference` face.
    """

    views: tuple[str, ...] = ()
    baseline: Baseline = "none"

    @field_validator("views", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        names = given.split(",") if isinstance(given, str) else given
        if not isinstance(names, list | tuple):
            return names
        return tuple(dict.fromkeys(str(name).strip().lower() for name in names))

    @field_validator("baseline", mode="before")
    @classmethod
    def _none_is_none(cls, given: Any) -> Any:
        return given or "none"


RECIPE_KEYS = keys_in(Recipe, without=("input", "source"))
INPUT_KEYS = keys_in(InputKeys) | RECIPE_KEYS


def resolve_inputs(
    document: Document,
    task: Task,
    readable: Sequence[ViewName],
    reader: str,
    default_views: Sequence[str] = (),
) -> InputsConfig:
    """Return the inputs that these keys describe.

    Args:
        readable: What the method can read; the first is its default for a clip.
        reader: The method or feature, as an error should name it.
        default_views: Those of a network that has several inputs.
    """
    keys = InputKeys.pick(document)
    names = keys.views or default_views
    for name in names:
        if name not in task.view_names and name not in VIEWS:
            error = unknown("view", name, [*VIEWS, *task.view_names])
            raise UserError(*error.args, f"or add a column `path {name}` to the table")

    def recipe(name: str) -> Recipe:
        own = {"source": name} if name in task.view_names else {"clip": name} if name else {}
        return _recipe(document | own, task, readable, reader)

    views = {one.name: one for one in map(recipe, names or [""])}
    references = {n: _reference(r, task) for n, r in views.items() if keys.baseline == REFERENCE}
    return InputsConfig(views=views, baseline=keys.baseline, references=references)


def _recipe(document: Document, task: Task, readable: Sequence[ViewName], reader: str) -> Recipe:
    own: ViewName = "flow" if task.kind == "flow" else "apex"
    recipe = Recipe.pick({"clip": readable[0] if task.kind == "clip" else own}, document)
    if task.kind == "clip" and recipe.clip not in readable:
        raise UserError(
            f"{reader} can't read a clip as '{recipe.clip}'",
            f"Set clip to one of: {', '.join(readable)}.",
        )
    if task.kind != "clip" and own not in readable:
        need = "clips or flow maps" if "flow" in readable else "clips"
        need = "images or clips" if "apex" in readable else need
        raise UserError(
            f"{reader} needs {need}, but the samples are {_described(task.kind)}",
            "Choose another method (see `fer list`), or check --input.",
        )
    return adapted(recipe, task.kind, task.input, reader)


def adapted(
    recipe: Recipe, kind: Kind, input: Input, reader: str, changes: Mapping[str, Any] | None = None
) -> Recipe:
    """Return the recipe for such samples, less what doesn't matter, so the cache is shared."""
    recipe = Recipe.pick(recipe, changes, {"input": input})
    if kind == "clip":
        return recipe
    if recipe.clip != ("flow" if kind == "flow" else "apex"):
        raise UserError(
            f"{reader} reads clips as '{recipe.clip}', but the samples are {_described(kind)}",
            f"To give it that input ready-made, add a column `path {recipe.clip}` to the table.",
        )
    if kind == "flow":
        return Recipe(input="flow", source=recipe.source, clip="flow", flow_size=recipe.flow_size)
    detector = recipe.detector if input == "photos" else Recipe().detector
    return Recipe(input=input, source=recipe.source, size=recipe.size, detector=detector)


def _described(kind: Kind) -> str:
    return "ready flow maps" if kind == "flow" else "still images"


def _reference(recipe: Recipe, task: Task) -> Recipe:
    if REFERENCE in task.view_names:
        return recipe.model_copy(update={"source": REFERENCE})
    if task.kind == "clip" and recipe.clip in ("apex", "offset"):
        return recipe.model_copy(update={"clip": "onset"})  # a clip starts from the neutral face
    raise UserError(
        f"baseline=reference needs each person's neutral face, and '{recipe.name}' has none",
        "Add a `path reference` column to the table, or use baseline=subject.",
    )


def input_keys_of(inputs: InputsConfig) -> Document:
    """Return the keys that make another method read what a trained model read."""
    keys = inputs.first.model_dump(exclude={"input", "source", "detector"})
    if len(inputs.views) > 1 or inputs.first.source:
        keys["views"] = list(inputs.views)
    if inputs.first.clip == "apex":  # which suits stills and clips alike
        del keys["clip"]
    return keys | {"baseline": inputs.baseline}
