"""What every table of a run's scores must say."""

from collections.abc import Sequence

import numpy as np

from fer.core.samples import Problem
from fer.core.wording import counted
from fer.evaluation.jobs import Job
from fer.prepare.corpus import PreparedCorpus


def caveats(corpus: PreparedCorpus, jobs: Sequence[Job], skip_unusable: bool) -> list[str]:
    """Return sentences on the samples that the scores lack, or count as errors."""
    found = _incomplete(corpus.problems)
    faceless = len(corpus.faceless)
    if errors := len(np.unique(np.concatenate([job.unanswered for job in jobs]))):
        counts = "counts as an error" if errors == 1 else "count as errors"
        found.append(f"No face was found in {counted(errors, 'test sample')}, which {counts}.")
    if skip_unusable:
        unreadable = sum(problem.kind == "unusable" for problem in corpus.problems)
        reasons = {"without a face": faceless, "that couldn't be read": unreadable}
        if parts := [f"{counted(n, 'sample')} {why}" for why, n in reasons.items() if n]:
            verb = "was" if faceless + unreadable == 1 else "were"
            found.append(f"{' and '.join(parts)} {verb} left out, as --skip-unusable asks.")
    elif faceless > errors and any(len(job.train) for job in jobs):
        others = counted(faceless - errors, "sample")
        found.append(f"No face was found in {others} outside the test set, so training lacks them.")
    return found


def video_caveats(problems: Sequence[Problem]) -> list[str]:
    """Return sentences on the long videos that the scores lack."""
    found = _incomplete(problems)
    if lost := sum(problem.kind == "unusable" for problem in problems):
        verb = "was left out with its" if lost == 1 else "were left out with their"
        found.append(f"{counted(lost, 'video')} that couldn't be read {verb} events.")
    return found


def _incomplete(problems: Sequence[Problem]) -> list[str]:
    return [_sentence(problem.message) for problem in problems if problem.kind == "incomplete"]


def _sentence(note: str) -> str:
    return f"{note[0].upper()}{note[1:]}."
