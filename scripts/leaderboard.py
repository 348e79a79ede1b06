"""Write a leaderboard run's predictions under the sample ids of `megc2019`, a file per method.

python scripts/leaderboard.py SHEETS RUN...
"""

import argparse
from pathlib import Path, PurePosixPath

import pandas as pd

from fer.core.samples import Sample
from fer.datasets.catalog import read

FOLDER = Path(__file__).parents[1] / "docs" / "leaderboard"


def map_name(sample: Sample) -> str:
    """Return the stem of the clip's file among the published flow maps."""
    clip = sample.id.rpartition("/")[2]
    if sample.dataset == "smic":  # its own names don't pad the subject's number
        clip = f"{sample.subject}_{clip.partition('_')[2]}"
    return f"{sample.subject}_{clip}"


def under_corpus_ids(predictions: pd.DataFrame, samples: list[Sample]) -> pd.DataFrame:
    """Return the columns that `--predictions` reads, if the maps are exactly these samples."""
    by_name = {map_name(sample): sample for sample in samples}
    names = [PurePosixPath(path).stem for path in predictions["sample"]]
    expected = {(name, one.subject, one.label) for name, one in by_name.items()}
    found = set(zip(names, predictions["subject"], predictions["label"], strict=True))
    if found != expected:
        raise SystemExit(f"the run and the sheets differ in {sorted(found ^ expected)[:6]}")
    scores = predictions.filter(like="score_").round(4)
    table = predictions[["method", "seed"]].assign(
        sample=[by_name[name].id for name in names], predicted=predictions["predicted"]
    )
    return table.join(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheets", type=Path, help="a folder with the sheets of CASME II and SAMM")
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, default=FOLDER)
    arguments = parser.parse_args()
    samples = list(read("megc2019", [arguments.sheets], need_files=False))
    arguments.out.mkdir(parents=True, exist_ok=True)
    for run in arguments.runs:
        predictions = pd.read_csv(run / "predictions.csv", dtype={"subject": str})
        for method, own in predictions.groupby("method"):
            under_corpus_ids(own, samples).to_csv(arguments.out / f"{method}.csv", index=False)


if __name__ == "__main__":
    main()
