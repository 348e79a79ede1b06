"""A method's settings to the recipe of the arrays that it reads."""

from collections.abc import Sequence

from fer.core.errors import UserError
from fer.core.method import Task
from fer.core.recipe import Recipe
from fer.core.settings import Document
from fer.core.views import ViewName

RECIPE_KEYS = frozenset(Recipe.model_fields) - {"input", "source"}


def recipe_for(document: Document, task: Task, views: Sequence[ViewName], reader: str) -> Recipe:
    """Return the recipe, with only the settings that matter, so that methods share a cache entry.

    Args:
        views: What the method can read; the first is its default for a clip.
        reader: The method or feature, as an error should name it.
    """
    recipe = Recipe.pick({"clip": views[0], **document, "input": task.input})
    if task.kind == "clip":
        if recipe.clip not in views:
            raise UserError(
                f"{reader} can't read a clip as '{recipe.clip}'",
                f"Set clip to one of: {', '.join(views)}.",
            )
        return recipe
    view: ViewName = "flow" if task.kind == "flow" else "apex"
    have = "ready flow maps" if task.kind == "flow" else "still images"
    if view not in views:
        need = "clips or flow maps" if "flow" in views else "clips"
        need = "images or clips" if "apex" in views else need
        raise UserError(
            f"{reader} needs {need}, but the samples are {have}",
            "Choose another method (see `fer list`), or check --input.",
        )
    if "clip" in document and recipe.clip != view:
        raise UserError(f"{reader} reads clips as '{recipe.clip}', but the samples are {have}")
    if task.kind == "flow":
        return Recipe(input="flow", clip="flow", flow_size=recipe.flow_size)
    detector = recipe.detector if task.input == "photos" else Recipe().detector
    return Recipe(input=task.input, size=recipe.size, detector=detector)
