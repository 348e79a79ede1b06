"""Events in long videos."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from fer.core.targets.base import Columns, Target, sums_by_group
from fer.core.targets.classes import binary_scores

if TYPE_CHECKING:
    import pandas as pd

    from fer.core.intervals import Candidate, Interval
    from fer.core.samples import Sample

_OF_EVENTS = ("predicted", "hits", "hits_any_kind")
_OF_EMOTIONS = ("true", "predicted", "correct")  # among the hits


class Intervals(Target):
    """A sample is a long video, and the outputs are the kinds of event in it.

    A spotter returns events, and only beside the true ones do they become numbers. So labels are
    each video's counts of true events, and scores and predictions are what `count` returns.

    Attributes:
        emotions: Those of the true events, for spot-then-recognise.
    """

    kind: Literal["intervals"] = "intervals"
    names: tuple[str, ...] = ("micro", "macro")
    emotions: tuple[str, ...] = ()

    headings = {"f1": "F1", "precision": "Precision", "recall": "Recall"}
    main_metric = "f1"
    baseline_name = "Nothing spotted"
    counts: ClassVar = ("hits", "true", "predicted")
    fixed_threshold: ClassVar = "fixed threshold"  # marks a method whose threshold the user gave

    @property
    def _counted(self) -> list[str]:
        """The names of the columns of a prediction."""
        of_emotions = [f"{what}_{name}" for what in _OF_EMOTIONS for name in self.emotions]
        return [
            column
            for kind in self.names
            for column in (
                *(f"{what}_{kind}" for what in _OF_EVENTS),
                *(f"{kind}_hits_{what}" for what in of_emotions),
            )
        ]

    def count(
        self,
        events: Sequence["Candidate"],
        matches: Sequence[Sequence["Interval"]],
        any_kind: Sequence[Sequence["Interval"]],
    ) -> np.ndarray:
        """Return one video's prediction.

        Args:
            matches, any_kind: The true events that each one hit, of its own kind and of either.
        """
        of_events = np.zeros((len(self.names), len(_OF_EVENTS)), np.int64)
        of_emotions = np.zeros((len(self.names), len(_OF_EMOTIONS), len(self.emotions)), np.int64)
        for event, hits, loose_hits in zip(events, matches, any_kind, strict=True):
            kind = self.names.index(str(event.kind))
            of_events[kind] += 1, len(hits), len(loose_hits)
            true, predicted, correct = of_emotions[kind]
            for emotion in (hit.label for hit in hits if hit.label):
                true[self.emotions.index(emotion)] += 1
                correct[self.emotions.index(emotion)] += event.label == emotion
                if event.label:
                    predicted[self.emotions.index(event.label)] += 1
        return np.hstack([of_events, of_emotions.reshape(len(self.names), -1)]).ravel()

    def labels(self, samples: Sequence["Sample"]) -> np.ndarray:
        counts = [[sum(e.kind == kind for e in s.events) for kind in self.names] for s in samples]
        return np.array(counts, np.int64).reshape(-1, len(self.names))

    def weights(self, labels: np.ndarray) -> np.ndarray:
        return np.maximum(labels.sum(1), 1)

    def diverged(self, scores: np.ndarray) -> bool:
        return False

    def decide(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def baseline(self, labels: np.ndarray) -> np.ndarray:
        return np.zeros((len(labels), len(self._counted)), np.int64)

    def tally_by(
        self, labels: np.ndarray, predicted: np.ndarray, groups: np.ndarray, count: int
    ) -> np.ndarray:
        by_kind = predicted.reshape(*labels.shape, -1)
        both = np.concatenate([labels[..., None], by_kind], 2)
        return sums_by_group(both.reshape(len(labels), -1), groups, count)

    def _by_kind(self, tallies: np.ndarray) -> np.ndarray:
        return tallies.reshape(*tallies.shape[:-1], len(self.names), -1)

    def metrics(self, tallies: np.ndarray) -> Columns:
        return self._scores(self._by_kind(tallies).sum(-2))

    def per_output(self, tallies: np.ndarray) -> Columns:
        return self._scores(self._by_kind(tallies))

    def any_kind(self, tallies: np.ndarray) -> Columns:
        """Return the metrics when an event may also hit a true one of the other kind."""
        true, predicted, _, hits = np.moveaxis(self._by_kind(tallies).sum(-2)[..., :4], -1, 0)
        return _detection(hits, true, predicted)

    def _scores(self, sums: np.ndarray) -> Columns:
        true, predicted, hits = np.moveaxis(sums[..., :3], -1, 0)
        scores = _detection(hits, true, predicted)
        if self.emotions:
            scores["recognition_f1"] = _recognition_f1(*np.split(sums[..., 4:], 3, -1))
            scores["strs"] = scores["f1"] * scores["recognition_f1"]
        return scores

    def label_columns(self, labels: np.ndarray) -> Columns:
        return self._columns("true", labels)

    def prediction_columns(self, scores: np.ndarray) -> Columns:
        return dict(zip(self._counted, scores.T, strict=True))

    def read_columns(self, table: "pd.DataFrame") -> tuple[np.ndarray, np.ndarray]:
        counts: Any = table[self._counted]
        return self._read(table, "true"), counts.to_numpy(float)

    def why_unlearnable(self, labels: np.ndarray) -> str | None:
        return None if labels.any() else "no event to choose a threshold on"


def _detection(hits: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> Columns:
    # One event may hit two true ones, and no share may pass 1.
    shares = binary_scores(hits, true, np.maximum(predicted, hits))
    counts = {"hits": hits, "true": true, "predicted": predicted}
    return {name: shares[name] for name in Intervals.headings} | counts


def _recognition_f1(true: np.ndarray, predicted: np.ndarray, correct: np.ndarray) -> np.ndarray:
    """Return the harmonic mean of macro precision and macro recall of the emotions that occur."""
    each, present = binary_scores(correct, true, predicted), (true + predicted > 0).sum(-1)
    precision, recall = (each[m].sum(-1) / np.maximum(present, 1) for m in ("precision", "recall"))
    return 2 * precision * recall / np.maximum(precision + recall, 1e-12)
