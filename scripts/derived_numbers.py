"""Write a table of FER+ images with two numbers that are derived from their annotators' votes.

python scripts/derived_numbers.py FERPLUS.zip FOLDER
"""

import argparse
import zipfile
from pathlib import Path

import pandas as pd

PARTS = {"Training": ("train", 2000), "PublicTest": ("test", 600)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True)
    with zipfile.ZipFile(options.archive) as archive:
        members = {Path(name).name: name for name in archive.namelist()}
        votes = pd.read_csv(archive.open(members["fer2013new.csv"]))
        votes = votes[votes["Image name"].isin(members)]
        votes = pd.concat(
            votes[votes["Usage"] == part][:count] for part, (_, count) in PARTS.items()
        )
        for name in votes["Image name"]:
            (options.folder / name).write_bytes(archive.read(members[name]))
    table = {
        "path": votes["Image name"],
        "split": [PARTS[part][0] for part in votes["Usage"]],
        "valence": votes.eval("happiness - sadness - anger - disgust - fear - contempt") / 10,
        "arousal": votes.eval("surprise + fear + anger + happiness / 2 - neutral - sadness") / 10,
    }
    pd.DataFrame(table).to_csv(options.folder / "samples.csv", index=False)


if __name__ == "__main__":
    main()
