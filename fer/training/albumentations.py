"""The albumentations pipeline that a config names."""

import os
from typing import Any

import numpy as np

from fer.core.errors import UserError, unknown
from fer.core.settings import parameters_of


class Albumentations:
    """Changes uint8 images or sequences on the CPU, each in the same way for the same seed."""

    def __init__(self, transforms: list[dict[str, dict[str, Any] | None]]) -> None:
        os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")  # or importing it goes online
        import albumentations

        known = {
            name: value
            for name, value in vars(albumentations).items()
            if isinstance(value, type)
            and issubclass(value, albumentations.BasicTransform | albumentations.BaseCompose)
        }

        def build(entries: list[dict[str, Any]]) -> list[Any]:
            built = []
            for name, given in (pair for entry in entries for pair in entry.items()):
                if name not in known:
                    raise unknown("albumentations transform", name, known)
                arguments = dict(given or {})
                # albumentations itself only warns about a misspelt argument.
                for key in arguments.keys() - set(valid := parameters_of(known[name])):
                    raise unknown(f"argument of {name}", key, valid)
                try:
                    if "transforms" in arguments:
                        arguments["transforms"] = build(arguments["transforms"])
                    built.append(known[name](**arguments))
                except (TypeError, ValueError) as error:
                    raise UserError(f"albumentations {name}: {error}") from None
            return built

        self.pipeline = albumentations.Compose(build(transforms))

    def __call__(self, images: np.ndarray, seeds: list[int]) -> np.ndarray:
        key, changed = "images" if images.ndim == 5 else "image", []
        for image, seed in zip(images, seeds, strict=True):
            self.pipeline.set_random_seed(seed)
            changed.append(self.pipeline(**{key: image})[key])
        return np.stack(changed)
