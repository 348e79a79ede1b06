"""The last step of every reader: what it found becomes `Samples`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fer.core.errors import UserError
from fer.core.files import SYNTHETIC_MARK
from fer.core.samples import Input, Problem, Sample, Samples
from fer.core.targets import Classes, MultiLabel, Target
from fer.core.wording import some

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trainset"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev", "valset"), "validation"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}


def is_synthetic(paths: Iterable[Path]) -> bool:
    """Tell whether any of these paths lies in a folder that is marked as generated."""
    folders = {folder for path in paths for folder in (path, *path.absolute().parents)}
    return any((folder / SYNTHETIC_MARK).is_file() for folder in folders if folder.is_dir())


def nothing_usable(name: str, problems: Sequence[Problem]) -> UserError:
    """Return the error for a corpus of which every sample is missing."""
    lost = [problem for problem in problems if problem.kind == "unusable"]
    if not lost:
        return UserError(f"{name} has no samples under this protocol", "Try another --protocol.")
    return UserError(
        f"{name}: none of its {len(lost)} samples is usable",
        *(f"{problem.sample}: {problem.message}" for problem in lost[:5]),
        "Check that the files are unpacked, and lie where the table or sheet says.",
    )


def incomplete(fact: str) -> Problem:
    """Return the problem of a corpus that is not the published one, which every table must show."""
    return Problem("incomplete", f"{fact}, so scores don't compare with published ones")


def note_count(title: str, rows: Sequence[Sample], published: int) -> list[Problem]:
    """Say so if a corpus is not of its published size."""
    if len(rows) == published:
        return []
    what = "clips" if rows and rows[0].is_clip else "samples"
    return [incomplete(f"these {len(rows)} {what} are not the {published} of {title}")]


def subject_folds(samples: Samples, count: int) -> str | None:
    """Return the split into that many folds of subjects, unless a partial copy has too few."""
    return f"kfold:{count}" if len(set(samples.people)) >= count else None


def assemble(
    name: str,
    protocol: str,
    input: Input,
    classes: Target | Iterable[str],
    rows: Sequence[Sample],
    problems: Sequence[Problem],
    named: bool = True,
) -> Samples:
    """Return the samples.

    Args:
        classes: Their names, or another target in their place.
    """
    problems = list(problems)
    if isinstance(classes, MultiLabel) and (uncoded := [s.id for s in rows if s.units is None]):
        rows = [sample for sample in rows if sample.units is not None]
        if not rows:
            raise UserError(f"{name} gives no action units", "Its sheet needs a column of them.")
        message = f"{len(uncoded)} samples without coded action units are left out: {some(uncoded)}"
        problems.append(Problem("note", message))
    if not rows:
        raise nothing_usable(name, problems)
    target = classes if isinstance(classes, Target) else _present(name, classes, rows, problems)
    if isinstance(target, MultiLabel):
        coded = frozenset[int]().union(*(sample.units or () for sample in rows))
        if absent := [f"AU{unit}" for unit in target.units if unit not in coded]:
            problems.append(Problem("note", f"{name} has no samples of {some(absent, 12)}"))
    synthetic = is_synthetic({sample.dataset: sample.path for sample in rows}.values())
    return Samples(name, protocol, input, target, tuple(rows), tuple(problems), named, synthetic)


def _present(
    name: str, classes: Iterable[str], rows: Sequence[Sample], problems: list[Problem]
) -> Classes:
    """A class without samples is left out, as it would drag down UF1 and UAR."""
    names = tuple(dict.fromkeys(classes))
    present = {sample.label for sample in rows}
    if absent := [label for label in names if label not in present]:
        problems.append(Problem("note", f"{name} has no samples of {some(absent)}"))
    if rows[0].votes is None:  # votes are in the order of all the classes
        names = tuple(label for label in names if label in present)
    return Classes(names=names)
