"""Every dataset by name. A new corpus is one reader and one entry here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from fer.core.errors import UserError, unknown
from fer.core.intervals import LongVideos
from fer.core.samples import Input, Samples
from fer.datasets import (
    affectnet,
    casme,
    casme2,
    casme3,
    casme_squared,
    ckplus,
    fer2013,
    ferplus,
    folder,
    interval_table,
    jaffe,
    kdef,
    megc,
    rafd,
    rafdb,
    samm,
    samm_long,
    smic,
    table,
)
from fer.datasets.assembly import is_synthetic

SPOTTING = "spotting"


@dataclass(frozen=True)
class Dataset:
    """How to read one dataset.

    Attributes:
        protocols: The default comes first. `spotting` is served by `read_long_videos`.
    """

    summary: str
    protocols: tuple[str, ...]
    read: Callable[[Sequence[Path], str, Input | None], Samples] | None
    read_long_videos: Callable[[Sequence[Path]], LongVideos] | None = None


DATASETS = {
    "table": Dataset(
        "your own CSV or Excel table",
        ("all", SPOTTING),
        table.read,
        interval_table.read_long_videos,
    ),
    "folder": Dataset("your own folder per class", folder.PROTOCOLS, folder.read),
    "rafd": Dataset("Radboud Faces Database, posed stills", (*rafd.PROTOCOLS,), rafd.read),
    "casme2": Dataset("CASME II, micro-expression clips", (*casme2.PROTOCOLS,), casme2.read),
    "samm": Dataset("SAMM, micro-expression clips", (*samm.PROTOCOLS,), samm.read),
    "smic": Dataset("SMIC, micro-expression clips from three cameras", smic.PROTOCOLS, smic.read),
    "megc2019": Dataset("CASME II, SMIC and SAMM together", ("3class",), megc.read_2019),
    "megc2018": Dataset("CASME II and SAMM together", ("objective",), megc.read_2018),
    "casme": Dataset("CASME, micro-expression clips", (*casme.PROTOCOLS,), casme.read),
    "casme-squared": Dataset(
        "CAS(ME)2, micro- and macro-expressions in long videos",
        (*casme_squared.PROTOCOLS, SPOTTING),
        casme_squared.read,
        casme_squared.read_long_videos,
    ),
    "casme3": Dataset("CAS(ME)3 part A, micro-expressions", (*casme3.PROTOCOLS,), casme3.read),
    "samm-long": Dataset("SAMM Long Videos", (SPOTTING,), None, samm_long.read_long_videos),
    "ckplus": Dataset("CK+, posed stills from sequences", (*ckplus.PROTOCOLS,), ckplus.read),
    "jaffe": Dataset("JAFFE, posed stills", jaffe.PROTOCOLS, jaffe.read),
    "kdef": Dataset("KDEF, posed stills", (*kdef.PROTOCOLS,), kdef.read),
    "fer2013": Dataset("FER2013, small faces from the web", (*fer2013.PROTOCOLS,), fer2013.read),
    "ferplus": Dataset("FER+, FER2013 with ten votes a face", ferplus.PROTOCOLS, ferplus.read),
    "rafdb": Dataset("RAF-DB, faces from the web", rafdb.PROTOCOLS, rafdb.read),
    "affectnet": Dataset("AffectNet, faces from the web", (*affectnet.PROTOCOLS,), affectnet.read),
}


def choose_protocol(dataset: str, protocol: str | None = None) -> str:
    """Return the dataset's protocol of that name, in any case, or else its default."""
    if dataset not in DATASETS:
        raise unknown("dataset", dataset, DATASETS)
    protocols = DATASETS[dataset].protocols
    if protocol is not None and protocol.lower() not in protocols:
        raise unknown(f"{dataset} protocol", protocol, protocols)
    return protocol.lower() if protocol else protocols[0]


def read(
    dataset: str, roots: Sequence[Path], protocol: str | None = None, input: Input | None = None
) -> Samples:
    """Return the samples of a dataset under one protocol. No image is opened."""
    protocol = choose_protocol(dataset, protocol)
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
    samples = reader(roots, protocol, input)
    return replace(samples, synthetic=True) if is_synthetic(roots) else samples


def read_long_videos(dataset: str, roots: Sequence[Path]) -> LongVideos:
    """Return the videos of a dataset with their events, for spotting."""
    choose_protocol(dataset)
    reader = DATASETS[dataset].read_long_videos
    if reader is None:
        others = ", ".join(name for name, entry in DATASETS.items() if entry.read_long_videos)
        raise UserError(f"{dataset} has no long videos to spot in", f"These have: {others}")
    roots = _existing(roots)
    videos = reader(roots)
    return replace(videos, synthetic=is_synthetic([*roots, videos.videos[0].path]))


def _existing(roots: Sequence[Path]) -> list[Path]:
    paths = list(dict.fromkeys(Path(root).expanduser() for root in roots))
    if not paths:
        raise UserError("no data was named", "Give the folder or table after the dataset's name.")
    for path in paths:
        if not path.exists():
            raise UserError(f"no such file or folder: {path}")
    return paths
