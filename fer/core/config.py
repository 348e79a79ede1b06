"""What the resolved settings of every kind of method have in common."""

from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from fer.core.recipe import Recipe
from fer.core.samples import Input
from fer.core.settings import Settings

Baseline = Literal["none", "subject", "reference"]


class InputsConfig(Settings):
    """What a network or a classifier reads.

    Attributes:
        views: Each input by the name under which it is passed.
        baseline: What each sample is described relative to.
        references: Under `baseline=reference`, what is subtracted from each of `views`.
    """

    views: dict[str, Recipe] = Field(min_length=1)
    baseline: Baseline = "none"
    references: dict[str, Recipe] = {}

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        return tuple(dict.fromkeys([*self.views.values(), *self.references.values()]))

    @property
    def first(self) -> Recipe:
        return next(iter(self.views.values()))

    def with_recipes(self, change: Callable[[Recipe], Recipe]) -> Self:
        views, references = (
            {name: change(recipe) for name, recipe in group.items()}
            for group in (self.views, self.references)
        )
        return self.model_copy(update={"views": views, "references": references})


class CorpusConfig(Settings):
    """A second corpus, named as the main one is.

    Attributes:
        dataset: Its reader, as `fer list` shows them.
        roots: Its folders or its table.
    """

    dataset: str
    roots: tuple[Path, ...] = Field(min_length=1)
    protocol: str | None = None
    input: Input | None = None
    target: str | None = None
    subject: str | None = None


class MethodConfig(Settings):
    """A method's settings with every default filled in. Runs and model files store it whole.

    Attributes:
        family: Tells the kinds of config apart in a file.
        grid: The name of the `grid` that this method is one combination of.
    """

    family: str
    grid: str | None = None

    @property
    @abstractmethod
    def inputs_of_parts(self) -> list[InputsConfig]:
        """What each network and classifier in it reads."""

    @abstractmethod
    def with_recipes(self, change: Callable[[Recipe], Recipe]) -> Self:
        """Return the same method, reading samples that are prepared another way."""

    @property
    def parts(self) -> list["MethodConfig"]:
        """The networks and classifiers that it is made of; itself, if it is one."""
        return [self]

    @property
    def base_model(self) -> str | None:
        """The trained model that this part starts from or takes its features from."""
        return None

    @property
    def second_corpus(self) -> CorpusConfig | None:
        """The corpus that this part pretrains on."""
        return None

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        return tuple(dict.fromkeys(r for inputs in self.inputs_of_parts for r in inputs.recipes))

    @property
    def baselines(self) -> set[Baseline]:
        return {inputs.baseline for inputs in self.inputs_of_parts} - {"none"}
