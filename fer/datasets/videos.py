"""Finding the video files of a corpus by their names."""

import re
from pathlib import Path

from fer.core.files import VIDEO_SUFFIXES
from fer.core.samples import Problem
from fer.datasets.sheets import read_bytes
from fer.datasets.tree import Tree

VIDEO = f"(?:{'|'.join(re.escape(suffix) for suffix in sorted(VIDEO_SUFFIXES))})"
_LONGEST_POINTER = 1024


def videos(
    tree: Tree, title: str, stem: str, example: str
) -> dict[str, tuple[Path, re.Match[str]]]:
    """Return one file for each value of the pattern's group `id`, in upper case and in order."""
    found: dict[str, tuple[Path, re.Match[str]]] = {}
    for path, match in tree.files(stem + VIDEO):
        found.setdefault(match["id"].upper(), (path, match))
    if not found:
        raise tree.lacks(f"{title} videos", example)
    return dict(sorted(found.items()))


def is_fetched(id_: str, path: Path, problems: list[Problem]) -> bool:
    """Report a file that only stands in for the video, as in a clone made without Git LFS."""
    if not path.exists():
        problems.append(Problem("unusable", f"{path} is a broken link", id_))
    elif path.stat().st_size < _LONGEST_POINTER and b"git-lfs" in read_bytes(path):
        problems.append(
            Problem("unusable", f"{path} is a Git LFS pointer; run `git lfs pull`", id_)
        )
    else:
        return True
    return False
