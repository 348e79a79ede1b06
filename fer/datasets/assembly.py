"""The last step of every reader: what it found becomes `Samples`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fer.core.errors import UserError
from fer.core.files import SYNTHETIC_MARK
from fer.core.samples import Input, Problem, Sample, Samples
from fer.core.targets import Classes
from fer.datasets.sheets import some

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


def assemble(
    name: str,
    protocol: str,
    input: Input,
    classes: Iterable[str],
    rows: Sequence[Sample],
    problems: Sequence[Problem],
    named: bool = True,
) -> Samples:
    """Return the samples. A class without any is left out, as it would drag down UF1 and UAR."""
    if not rows:
        raise nothing_usable(name, problems)
    classes = tuple(dict.fromkeys(classes))
    present = {sample.label for sample in rows}
    if absent := [label for label in classes if label not in present]:
        problems = [*problems, Problem("note", f"{name} has no samples of {some(absent)}")]
    if rows[0].votes is None:  # votes are in the order of all the classes
        classes = tuple(label for label in classes if label in present)
    synthetic = is_synthetic({sample.dataset: sample.path for sample in rows}.values())
    target = Classes(names=classes)
    return Samples(name, protocol, input, target, tuple(rows), tuple(problems), named, synthetic)
