"""Every dataset by name. A new corpus is one reader and one entry here."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from fer.core.errors import UserError, unknown
from fer.core.intervals import LongVideos
from fer.core.samples import Input, Samples
from fer.core.targets import CD6ME_UNITS, Continuous, MultiLabel, Target
from fer.core.wording import some
from fer.datasets import (
    affectnet,
    casme,
    casme2,
    casme3,
    casme_squared,
    cd6me,
    ckplus,
    cremad,
    dfew,
    dfme,
    disfa,
    fer2013,
    ferplus,
    folder,
    fourdme,
    interval_table,
    jaffe,
    kdef,
    megc,
    mmew,
    rafd,
    rafdb,
    ravdess,
    samm,
    samm_long,
    smic,
    table,
)
from fer.datasets.assembly import is_synthetic
from fer.datasets.request import Request
from fer.datasets.sheets import plain
from fer.datasets.tree import OtherLayout

SPOTTING = "spotting"
LABEL, ACTION_UNITS = "label", "action-units"
_HINT_SECONDS = 15  # each reader walks the whole tree, which may be somebody's home folder


@dataclass(frozen=True)
class Dataset:
    """How to read one dataset.

    Attributes:
        protocols: The default comes first. `spotting` is served by `read_long_videos`.
        units: The action units that are scored by default; empty if it has none coded.
        unit_protocol: The default protocol for action units, if that is not the first.
        unlabelled: The protocols that have action units and no classes.
        numbers: The numeric targets that it has.
    """

    summary: str
    protocols: tuple[str, ...]
    read: Callable[[Request], Samples] | None
    read_long_videos: Callable[[Request], LongVideos] | None = None
    units: tuple[int, ...] = ()
    unit_protocol: str | None = None
    unlabelled: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()


DATASETS = {
    "table": Dataset(
        "your own CSV or Excel table",
        ("all", SPOTTING),
        table.read,
        interval_table.read_long_videos,
        units=CD6ME_UNITS,
    ),
    "folder": Dataset("your own folder per class", folder.PROTOCOLS, folder.read),
    "rafd": Dataset("Radboud Faces Database, posed stills", (*rafd.PROTOCOLS,), rafd.read),
    "casme2": Dataset(
        "CASME II, micro-expression clips",
        (*casme2.PROTOCOLS,),
        casme2.read,
        units=CD6ME_UNITS,
        unit_protocol="all",
    ),
    "samm": Dataset(
        "SAMM, micro-expression clips",
        (*samm.PROTOCOLS,),
        samm.read,
        units=CD6ME_UNITS,
        unit_protocol="all",
    ),
    "smic": Dataset("SMIC, micro-expression clips from three cameras", smic.PROTOCOLS, smic.read),
    "megc2019": Dataset("CASME II, SMIC and SAMM together", ("3class",), megc.read_2019),
    "megc2018": Dataset(
        "CASME II and SAMM together", ("objective",), megc.read_2018, units=CD6ME_UNITS
    ),
    "casme": Dataset(
        "CASME, micro-expression clips",
        (*casme.PROTOCOLS,),
        casme.read,
        units=CD6ME_UNITS,
        unit_protocol="all",
    ),
    "casme-squared": Dataset(
        "CAS(ME)2, micro- and macro-expressions in long videos",
        (*casme_squared.PROTOCOLS, SPOTTING),
        casme_squared.read,
        casme_squared.read_long_videos,
        units=CD6ME_UNITS,
    ),
    "casme3": Dataset(
        "CAS(ME)3 part A, micro-expressions",
        (*casme3.PROTOCOLS,),
        casme3.read,
        units=CD6ME_UNITS,
        unit_protocol="7class",
    ),
    "mmew": Dataset(
        "MMEW, micro-expression clips", (*mmew.PROTOCOLS,), mmew.read, units=CD6ME_UNITS
    ),
    "4dme": Dataset(
        "4DME, micro-expression clips",
        fourdme.PROTOCOLS,
        fourdme.read,
        units=CD6ME_UNITS,
        unlabelled=("all",),
    ),
    "dfme": Dataset(
        "DFME, micro-expression clips", (*dfme.PROTOCOLS,), dfme.read, units=CD6ME_UNITS
    ),
    "cd6me": Dataset(
        "action units in six micro-expression corpora",
        ("all",),
        cd6me.read,
        units=CD6ME_UNITS,
        unlabelled=("all",),
    ),
    "samm-long": Dataset("SAMM Long Videos", (SPOTTING,), None, samm_long.read_long_videos),
    "ckplus": Dataset(
        "CK+, posed stills from sequences",
        (*ckplus.PROTOCOLS,),
        ckplus.read,
        units=CD6ME_UNITS,
        unit_protocol="facs",
        unlabelled=("facs",),
    ),
    "jaffe": Dataset("JAFFE, posed stills", jaffe.PROTOCOLS, jaffe.read),
    "kdef": Dataset("KDEF, posed stills", (*kdef.PROTOCOLS,), kdef.read),
    "fer2013": Dataset("FER2013, small faces from the web", (*fer2013.PROTOCOLS,), fer2013.read),
    "ferplus": Dataset("FER+, FER2013 with ten votes a face", ferplus.PROTOCOLS, ferplus.read),
    "rafdb": Dataset("RAF-DB, faces from the web", rafdb.PROTOCOLS, rafdb.read),
    "affectnet": Dataset(
        "AffectNet, faces from the web",
        (*affectnet.PROTOCOLS,),
        affectnet.read,
        numbers=affectnet.NUMBERS,
    ),
    "disfa": Dataset(
        "DISFA, action units in video frames",
        disfa.PROTOCOLS,
        disfa.read,
        units=disfa.UNITS,
        unlabelled=disfa.PROTOCOLS,
    ),
    "dfew": Dataset("DFEW, clips from films", dfew.PROTOCOLS, dfew.read),
    "ravdess": Dataset("RAVDESS, acted speech and song", (*ravdess.PROTOCOLS,), ravdess.read),
    "cremad": Dataset("CREMA-D, acted sentences", cremad.PROTOCOLS, cremad.read),
}


def choose_protocol(dataset: str, protocol: str | None = None, target: str | None = None) -> str:
    """Return the dataset's protocol of that name, in any case, or else its default for `target`."""
    if dataset not in DATASETS:
        raise unknown("dataset", dataset, DATASETS)
    entry = DATASETS[dataset]
    if protocol is not None and protocol.lower() not in entry.protocols:
        raise unknown(f"{dataset} protocol", protocol, entry.protocols)
    if protocol:
        return protocol.lower()
    if target and _is_named(target, ACTION_UNITS) and entry.unit_protocol:
        return entry.unit_protocol
    labelled = [name for name in entry.protocols if name not in entry.unlabelled]
    return labelled[0] if labelled and target and _is_named(target, LABEL) else entry.protocols[0]


def read(
    dataset: str,
    roots: Sequence[Path],
    protocol: str | None = None,
    input: Input | None = None,
    *,
    target: str | None = None,
    action_units: Sequence[int] | None = None,
    subject: str | None = None,
    need_files: bool = True,
) -> Samples:
    """Return the samples of a dataset under one protocol. No image is decoded.

    Args:
        target: `label`, `action-units`, or numeric columns such as `valence,arousal`. The default
            is `label`, or `action-units` under a protocol that has no classes.
        action_units: The units to predict, in place of the protocol's.
        subject: The header of a table's subject column, or `none` if it has none.
        need_files: If false, samples are returned whether or not their files exist, under the
            same ids. A corpus that is labelled only by its file names still needs those.
    """
    protocol = choose_protocol(dataset, protocol, target)
    reader = DATASETS[dataset].read
    if reader is None or protocol == SPOTTING:
        raise UserError(
            f"the {SPOTTING} protocol of {dataset} has long videos, not labelled samples",
            f"Score spotting with `fer evaluate {dataset} ROOT --protocol {SPOTTING}`.",
        )
    if input is not None and input not in get_args(Input):
        raise unknown("input", input, get_args(Input))
    if input == "flow" and dataset not in ("table", "folder"):
        raise UserError(
            f"{dataset} holds images, not ready flow maps",
            "Leave out --input: flow is computed from clips. List ready maps in a `table`.",
        )
    roots = _existing(roots)
    chosen, subject = _target(dataset, protocol, target, action_units), _subject(dataset, subject)
    with _naming_other_readers(dataset, roots):
        samples = reader(Request(roots, protocol, input, chosen, action_units, subject, need_files))
    return replace(samples, synthetic=True) if is_synthetic(roots) else samples


def read_long_videos(
    dataset: str, roots: Sequence[Path], *, subject: str | None = None, need_files: bool = True
) -> LongVideos:
    """Return the videos of a dataset with their events, for spotting. See `read` for the rest."""
    choose_protocol(dataset)
    reader = DATASETS[dataset].read_long_videos
    if reader is None:
        others = ", ".join(name for name, entry in DATASETS.items() if entry.read_long_videos)
        raise UserError(f"{dataset} has no long videos to spot in", f"These have: {others}")
    roots = _existing(roots)
    with _naming_other_readers(dataset, roots):
        videos = reader(
            Request(roots, SPOTTING, subject=_subject(dataset, subject), need_files=need_files)
        )
    return replace(videos, synthetic=is_synthetic([*roots, videos.videos[0].path]))


def _is_named(target: str, name: str) -> bool:
    return plain(target) == plain(name)


def _target(
    dataset: str, protocol: str, name: str | None, units: Sequence[int] | None
) -> Target | None:
    """Return the target of a `Request`."""
    entry = DATASETS[dataset]
    offered = [
        *[LABEL] * (protocol not in entry.unlabelled),
        *[ACTION_UNITS] * bool(entry.units),
        *entry.numbers,
    ]
    names = [part.strip() for part in (offered[0] if name is None else name).split(",")]
    if len({plain(part) for part in names} - {""}) < len(names):
        raise UserError(f"--target '{name}' must name each column once, as in valence,arousal")
    spelling = {plain(option): option for option in offered}
    if dataset != "table" and not all(plain(part) in spelling for part in names):
        raise UserError(
            f"{dataset} ({protocol}) has no target '{name}'", f"It has: {some(offered)}"
        )
    names = [spelling.get(plain(part), part) for part in names]
    if len(names) > 1 and {LABEL, ACTION_UNITS} & set(names):
        raise UserError(f"--target '{name}' mixes kinds", "Only columns of numbers go together.")
    if names == [ACTION_UNITS]:
        return MultiLabel.of_units(entry.units if units is None else _checked(units))
    if units is not None:
        raise UserError(
            f"action_units is set, but the target is {','.join(names)}",
            f"Pass --target {ACTION_UNITS}.",
        )
    return None if names == [LABEL] else Continuous(names=tuple(names))


def _checked(units: Sequence[int]) -> list[int]:
    if (
        not isinstance(units, Sequence)
        or not units
        or any(type(u) is not int or u < 1 for u in units)
    ):
        raise UserError(f"action_units must be a list of numbers such as [4, 12], not {units}")
    return list(dict.fromkeys(units))


def _subject(dataset: str, subject: str | None) -> str | None:
    if subject is not None and dataset != "table":
        raise UserError(
            f"--subject names a column of a `table`, and {dataset} is none", "Leave it out."
        )
    return subject


@contextmanager
def _naming_other_readers(dataset: str, roots: Sequence[Path]) -> Iterator[None]:
    """Where a reader doesn't recognise the files, say which other one does."""
    try:
        yield
    except OtherLayout as error:
        deadline = time.monotonic() + _HINT_SECONDS
        tried = (name for name in DATASETS if name != dataset and time.monotonic() < deadline)
        others = [name for name in tried if _can_read(name, roots)]
        # `folder` reads many trees, but knows nothing of their subjects.
        if others := [name for name in others if name != "folder"] or others:
            hint = (
                f"In place of `{dataset}`, name `{'` or `'.join(others)}`, which reads these files."
            )
            raise UserError(*error.args, hint) from None
        raise


def _can_read(dataset: str, roots: Sequence[Path]) -> bool:
    entry = DATASETS[dataset]
    protocol = entry.protocols[0]
    request = Request(roots, protocol, target=_target(dataset, protocol, None, None))
    with suppress(UserError):
        if entry.read:
            return len(entry.read(request).classes) > (dataset == "folder")
        return bool(entry.read_long_videos and entry.read_long_videos(request))
    return False


def _existing(roots: Sequence[Path]) -> list[Path]:
    paths = list(dict.fromkeys(Path(root).expanduser() for root in roots))
    if not paths:
        raise UserError("no data was named", "Give the folder or table after the dataset's name.")
    for path in paths:
        if not path.exists():
            raise UserError(f"no such file or folder: {path}")
    return paths
