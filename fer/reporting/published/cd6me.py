"""Published scores on CD6ME: twelve action units in six corpora, each left out in turn."""

from collections.abc import Iterator

from fer.core.targets import MultiLabel
from fer.reporting.groups import Group
from fer.reporting.published.beside import beside
from fer.reporting.table import Table, cells

SAMPLES, CORPORA = 2031, 6
FIGURES = {  # the mean F1
    "SSSNet": 0.405,
    "OFF-ApexNet": 0.395,
    "ResNet-18": 0.372,
    "Flow with an SVM": 0.362,
    "STSTNet": 0.318,
    "R(2+1)D": 0.295,
    "RCN-A": 0.287,
    "MDMO": 0.275,
    "Always yes": 0.178,
    "LBP-TOP": 0.121,
}
_NOTES = ["Source: the notebooks of tvaranka/meb on GitHub, which fix their settings in advance."]


def tables(group: Group) -> Iterator[Table]:
    """Yield our scores with the published ones, if the group follows their protocol."""
    info = group.info
    if info.synthetic or (info.dataset, info.split) != ("cd6me", "cross-dataset"):
        return
    if group.target.names != MultiLabel.of_units().names:
        return
    corpora, mismatch = len(group.entries[0].by_corpus), ""
    if (info.samples, corpora) != (SAMPLES, CORPORA):
        mismatch = (
            f"ours are on {info.samples:,} clips of {corpora} corpora, "
            f"the published on {SAMPLES:,} of {CORPORA}"
        )
    rows = [cells(method, f"{f1:.3f}", "MEB notebooks") for method, f1 in FIGURES.items()]
    yield beside(group, "CD6ME", ["f1"], [rows], _NOTES, mismatch)
