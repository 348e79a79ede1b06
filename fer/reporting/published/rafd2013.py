"""The tables of Hernández-Travieso et al. (2013), beside ours under their split and under LOSO."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fer.reporting.entries import Entry
from fer.reporting.groups import Group
from fer.reporting.table import Cell, Column, Row, Table, cells, with_spread

FRONTAL_IMAGES, PAPER_IMAGES, CLASSES = 1608, 1600, 8


@dataclass(frozen=True)
class Figure:
    """One cell of the paper's tables: accuracy in percent, at the segment set that it names."""

    features: str
    kernel: str
    segments: str
    accuracy: str
    time: str = ""

    def describes(self, settings: dict[str, Any]) -> bool:
        if self.features == "Fusion":
            members = json.dumps(settings.get("members", []), default=str)
            kernels = set(re.findall(r'"kernel": "(\w+)"', json.dumps(settings, default=str)))
            return kernels <= {self.kernel} and "dct" in members and "wavelet" in members
        wanted = {"kernel": self.kernel, "features": self.features.lower()}
        if self.features in ("Haar", "bior4.4"):
            wanted |= {"features": "wavelet", "wavelet": self.features.lower()}
        if self.segments:
            wanted["segments"] = self.segments
        is_svm = settings.get("classifier", "svm") == "svm" and not settings.get("members")
        return is_svm and all(settings.get(key) == value for key, value in wanted.items())


FIGURES = {  # by the share of images that is tested
    0.5: (
        Figure("Distances", "linear", "", "32.58 ± 1.00"),
        Figure("Distances", "rbf", "", "25.41 ± 0.41"),
        Figure("DCT", "linear", "DOLOBO", "86.41 ± 1.34"),
        Figure("DCT", "rbf", "TP", "96.16 ± 0.69"),
        Figure("Haar", "linear", "TP", "92.90 ± 0.33"),
        Figure("Haar", "rbf", "TP", "95.37 ± 1.82"),
        Figure("bior4.4", "linear", "TP", "92.95 ± 1.97"),
        Figure("bior4.4", "rbf", "TP", "96.33 ± 1.34"),
        Figure("Fusion", "linear", "", "96.62", "(28.86 ms)"),
    ),
    0.6: (
        Figure("Distances", "linear", "", "32.11 ± 0.02"),
        Figure("Distances", "rbf", "", "22.77 ± 2.13"),
        Figure("DCT", "linear", "TP", "87.77 ± 0.22"),
        Figure("DCT", "rbf", "TP", "90.52 ± 0.09"),
        Figure("Haar", "linear", "TP", "91.18 ± 0.06"),
        Figure("Haar", "rbf", "DOBO", "94.70 ± 0.62"),
        Figure("bior4.4", "linear", "TP", "92.46 ± 2.73"),
        Figure("bior4.4", "rbf", "LOBO", "96.59 ± 0.32"),
        Figure("Fusion", "linear", "", "95.72", "(23.80 ms)"),
    ),
}
_COLUMNS = [
    Column("Training"),
    Column("Method"),
    Column("Published"),
    Column("Ours, same split"),
    Column("ms/image", align="right"),
    Column("Ours, LOSO"),
]
_NOTES = [
    "Source: Hernández-Travieso et al., BIOSIGNALS 2013, Tables 1 to 4 and section 6.3.3, on "
    f"{PAPER_IMAGES:,} frontal images. It reports each cell's best segment set and fuses its best "
    "classifiers, with no validation set described, so those were in effect chosen on test data.",
    "Ours use the segment set that the paper names; mean ± standard deviation over seeds. "
    "Our times cover features and scoring, not finding the face. "
    "LOSO tests on new people and trains on all the others, whatever the first column says.",
]


def tables(groups: Sequence[Group]) -> Iterator[Table]:
    """Yield a table for each frontal RaFD set that was run with the paper's split and methods."""
    by_samples = defaultdict(list)
    for group in groups:
        info = group.info
        if (info.dataset, info.protocol, info.target.kind) == ("rafd", "frontal", "classes"):
            by_samples[info.samples_key].append(group)
    for alike in by_samples.values():
        loso = [entry for group in alike if group.info.split == "loso" for entry in group.entries]
        blocks, shown = [], []
        for share, figures in FIGURES.items():
            holdouts = [group for group in alike if _test_share(group) == share]
            entries = [entry for group in holdouts for entry in group.entries]
            if any(f.describes(entry.info.flat_settings) for f in figures for entry in entries):
                blocks.append([row for f in figures for row in _rows(f, share, entries, loso)])
                shown += holdouts
        if blocks:
            title = "RaFD accuracy, %, beside Hernández-Travieso et al. 2013"
            yield Table(title, _COLUMNS, blocks, _NOTES, _caveats(shown))


def _test_share(group: Group) -> float | None:
    name, _, share = group.info.split.partition(":")
    return float(share) if name == "sample-holdout" else None


def _rows(figure: Figure, share: float, entries: list[Entry], loso: list[Entry]) -> Iterator[Row]:
    """Yield a row for every matching method, since showing the best would select on test data."""

    def accuracy(entry: Entry | None) -> str:
        return with_spread(100 * entry.per_seed["accuracy"], digits=2) if entry else ""

    name = ", ".join(filter(None, [figure.features, figure.kernel, figure.segments]))
    training, published = Cell(f"{1 - share:.0%}"), Cell(figure.accuracy, figure.time)
    matches = [entry for entry in entries if figure.describes(entry.info.flat_settings)]
    if not matches:
        yield [training, Cell(name), published, *cells("not run", "", "")]
    for entry in sorted(matches, key=lambda entry: entry.name):
        twin = next((other for other in loso if other.info.settings == entry.info.settings), None)
        ours = cells(accuracy(entry), f"{entry.info.ms_per_sample:.2f}", accuracy(twin))
        which = entry.label if len(matches) > 1 or entry.marks else ""
        yield [training, Cell(name, which), published, *ours]


def _caveats(groups: list[Group]) -> list[str]:
    caveats = list(dict.fromkeys(t for g in groups for t in g.data_caveats + g.method_caveats))
    info = groups[0].info
    if info.synthetic:
        caveats.append("Not comparable with the published figures, which are on real faces.")
    elif not PAPER_IMAGES <= info.samples <= FRONTAL_IMAGES or len(info.classes) != CLASSES:
        caveats.append(
            f"Not comparable: ours are on {info.samples:,} samples of {len(info.classes)} classes."
        )
    return [
        *caveats,
        "The paper's split puts the same person in training and test, so its scores overstate "
        "those on new people.",
    ]
