"""`search:`, which chooses the values of any keys inside each fold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field
from torch import nn

from fer.core.method import Fold, Model, Size, State
from fer.core.settings import Settings
from fer.methods.configs import SEARCH_FOLDS, Mixing, NetworkConfig, SearchConfig
from fer.methods.documents import combinations, plain
from fer.methods.ensemble import Composite


class SearchKeys(Settings):
    """A search inside each fold.

    Attributes:
        search: For any other keys, the values to try. Each fold takes the combination that is best
            on its own inner subject folds.
        search_folds: The number of those folds.
    """

    search: dict[str, Any] | None = None
    search_folds: int = Field(default=SEARCH_FOLDS, ge=2)


class Search(Composite):
    """Fits the one candidate that is best on inner folds."""

    config: SearchConfig

    def fit(self, inputs: dict[str, Any], folds: Sequence[Fold]) -> list[Model]:
        mixing = Mixing(weighting="best", inner_folds=self.config.search_folds)
        best = self._weights(inputs, folds, mixing).argmax(1)
        models = self._fit_members(inputs, folds, np.eye(len(self.members))[best])
        choices = combinations(self.config.search)
        return [_Chosen(*one.popitem(), choices[at]) for one, at in zip(models, best, strict=True)]

    def restore(self, state: State) -> Model:
        raise ValueError("a model is stored with the values that its search chose")

    def size(self) -> Size | None:
        """Return that of the largest candidate."""
        # Most searches vary only the training, and counting a network's arithmetic takes a while.
        distinct = {
            repr((one.config.inputs, one.config.model)): one
            for one in self.members.values()
            if isinstance(one.config, NetworkConfig)
        }
        sizes = [size for member in distinct.values() if (size := member.size())]
        return max(sizes, key=lambda size: size.parameters, default=None)


class _Chosen(Model):
    """A candidate's model, which finds its own inputs among those of all candidates."""

    def __init__(self, name: str, model: Model, values: dict[str, Any]) -> None:
        self.name, self.model, self.config = name, model, model.config
        self.details = replace(model.details, chosen=plain(values) | model.details.chosen)

    @property
    def holds_training_data(self) -> bool:
        return self.model.holds_training_data

    def scores(self, inputs: dict[str, Any], rows: np.ndarray) -> np.ndarray:
        return self.model.scores(inputs[self.name], rows)

    def state(self) -> State:
        return self.model.state()

    def module(self) -> nn.Module:
        return self.model.module()
