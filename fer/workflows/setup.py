"""What `evaluate` and `train` both start with: built methods and a prepared corpus."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from fer.core.config import CorpusConfig, MethodConfig
from fer.core.errors import UserError
from fer.core.method import Method, Prepared, Task
from fer.core.modelfile import ModelFile
from fer.core.samples import Samples
from fer.evaluation.duplicates import same_image_groups
from fer.methods.bases import base_models
from fer.methods.catalog import configure, method_for
from fer.methods.inputs import adapted
from fer.prepare.corpus import PreparedCorpus, prepare_corpus, require_usable
from fer.workflows.describe import describe
from fer.workflows.experiment import Experiment
from fer.workflows.provenance import recipes_to_recognise
from fer.workflows.second_corpus import second_corpus


def build_methods(experiment: Experiment, task: Task) -> dict[str, Method]:
    if experiment.only_outside and experiment.set:
        raise UserError(
            f"no method is run, so {', '.join(experiment.set)} would have no effect",
            "Add a --method.",
        )
    documents = configure(experiment.documents(task.kind), experiment.set)
    return {name: method_for(name, document, task) for name, document in documents.items()}


def pixels_of(corpus: PreparedCorpus) -> Prepared:
    if not corpus.samples.has_subjects:
        return Prepared(corpus.arrays)
    usable = np.isin(np.arange(len(corpus.samples)), corpus.usable)
    return Prepared(corpus.arrays, np.where(usable, corpus.samples.people, ""))


class Setup:
    """The samples, prepared for some methods.

    Args:
        scored: Finished models that will be scored, and whose training faces must be recognised.

    Attributes:
        trained_models: Those, and the models that the methods start from.
    """

    def __init__(
        self,
        experiment: Experiment,
        samples: Samples,
        sources: list[str],
        methods: Mapping[str, Method],
        scored: Mapping[str, ModelFile] | None = None,
    ) -> None:
        self.experiment = experiment
        configs = [] if scored else [method.config for method in methods.values()]
        self.trained_models = dict(scored or {})
        for config in configs:
            self.trained_models |= base_models(config)
        recipes = [recipe for method in methods.values() for recipe in method.recipes]
        recipes += recipes_to_recognise(self.trained_models.values(), samples)
        self.corpus = prepare_corpus(samples, recipes, sources)
        require_usable(self.corpus, experiment.skip_unusable)
        parts = [part for config in configs for part in config.parts]
        wanted = dict.fromkeys(part.second_corpus for part in parts if part.second_corpus)
        self._seconds = {one: self._prepare_second(one, parts) for one in wanted}
        seconds = {k: second_corpus(v, pixels_of(v), self.corpus) for k, v in self._seconds.items()}
        own = pixels_of(self.corpus)
        self.prepared = Prepared(own.arrays, own.people, second_corpora=seconds)

    def _prepare_second(self, config: CorpusConfig, parts: list[MethodConfig]) -> PreparedCorpus:
        samples = self.experiment.read_second(config)
        recipes = [
            adapted(recipe, samples.kind, samples.input, f"pretraining on {samples.name}")
            for part in parts
            if part.second_corpus == config
            for recipe in part.recipes
        ]
        corpus = prepare_corpus(samples, recipes)
        require_usable(corpus, self.experiment.skip_unusable)
        return corpus

    @cached_property
    def groups(self) -> np.ndarray:
        """A number for each sample, equal for copies of one image."""
        if not self.corpus.arrays:  # outside predictions alone need no image
            return np.arange(len(self.corpus.samples))
        return same_image_groups(self.corpus)

    def describe(
        self, name: str, config: MethodConfig, rows: np.ndarray, **training: Any
    ) -> ModelFile:
        """Return the file, without weights, of a model that may have seen these rows."""
        bases = list(base_models(config).values())
        for key in dict.fromkeys(part.second_corpus for part in config.parts if part.second_corpus):
            second = self.prepared.second_corpora[key]
            seen = second.whole.rows[second.allowed_for(rows)]
            bases.append(describe(name, config, self._seconds[key], seen))
        return describe(name, config, self.corpus, rows, bases, self.experiment.licence, **training)
