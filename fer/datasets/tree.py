"""Finding a corpus under the folders that a user names, however its archives were unpacked."""

import os
import re
import tarfile
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from fer.core.errors import UserError
from fer.core.files import is_clutter
from fer.core.samples import Problem
from fer.core.wording import some
from fer.datasets.sheets import SHEET_SUFFIXES, plain

_SYSTEM_FOLDERS = frozenset({"lost+found", "System Volume Information", "$RECYCLE.BIN"})
_ARCHIVE = r".*\.(zip|rar|7z|tar|tgz|tar\.gz)"
_MOST_FILES_OPENED = 20


class OtherLayout(UserError):
    """The files are not laid out as this reader expects, so another may know them."""


def is_archive(file: Path) -> bool:
    """Tell whether a file is packed. Unpacking a .tar.gz once may leave a tar without a suffix."""
    if file.suffix:
        return bool(re.fullmatch(_ARCHIVE, file.name, re.IGNORECASE))
    return file.is_file() and os.access(file, os.R_OK) and tarfile.is_tarfile(file)


def children(folder: Path) -> tuple[list[str], list[str]]:
    """Return the sorted names of a folder's sub-folders and files, without clutter."""
    folders: list[str] = []
    files: list[str] = []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if not is_clutter(entry.name) and entry.name not in _SYSTEM_FOLDERS:
                    (folders if entry.is_dir() else files).append(entry.name)
    except OSError as error:
        raise UserError(f"can't list the folder {error.filename}: {error.strerror}") from None
    return sorted(folders), sorted(files)


class Tree:
    """The folders under some roots, shallowest first, with the names of their files.

    A root may also be a file, such as one version of a sheet, which is then preferred. Without any
    other root, its folder is searched.

    Args:
        unopened: Names of folders that hold only frames. There may be millions of those.
    """

    def __init__(self, roots: Sequence[Path], unopened: str | None = None) -> None:
        self.named = [root for root in roots if root.is_file()]
        if packed := [file for file in self.named if is_archive(file)]:
            raise UserError(f"{packed[0]} is an archive", "Unpack it, and name the folder.")
        folders = [root for root in roots if root.is_dir()] or [f.parent for f in self.named]
        # Absolute, because the names of the folders above a clip tell which one it is.
        self.roots = sorted({Path(os.path.abspath(folder)) for folder in folders})  # noqa: PTH100
        self.listing: dict[Path, list[str]] = {}
        # Each folder comes with the real paths that led to it, so that a link can't make a loop.
        queue = deque((root, [root.resolve()]) for root in self.roots)
        while queue:
            folder, trail = queue.popleft()
            if folder in self.listing:
                continue
            is_shut = unopened and len(trail) > 1 and re.fullmatch(unopened, folder.name, re.I)
            below, self.listing[folder] = ([], []) if is_shut else children(folder)
            for name in below:
                child = folder / name
                real = child.resolve() if child.is_symlink() else trail[-1] / name
                if not child.is_symlink() or not any(step.is_relative_to(real) for step in trail):
                    queue.append((child, [*trail, real]))

    def files(self, pattern: str) -> Iterator[tuple[Path, re.Match[str]]]:
        """Yield the files whose whole name matches, in any case."""
        matches = re.compile(pattern, re.IGNORECASE).fullmatch
        for folder, names in self.listing.items():
            for name in names:
                if match := matches(name):
                    yield folder / name, match

    def is_cropped(self, folder: Path) -> bool:
        """Tell whether frames are cropped, by the nearest folder named as raw or as cropped."""
        name, above = folder.name.lower(), folder.parent
        if not name or re.search("raw|selected|original|uncrop|unalign", name):
            return False
        says_so = "crop" in name or "aligned" in name
        return says_so or (above in self.listing and self.is_cropped(above))

    def documents(self, pattern: str, suffixes: frozenset[str] = SHEET_SUFFIXES) -> list[Path]:
        """Return the files whose `plain` stem matches: those named as roots, else all."""
        endings = "|".join(re.escape(suffix) for suffix in suffixes)
        found = [path for path, _ in self.files(rf".*({endings})")]
        for paths in (self.named, found):
            fitting = [p for p in paths if p.suffix.lower() in suffixes]
            if fitting := [p for p in fitting if re.fullmatch(pattern, plain(p.stem))]:
                return fitting
        return []

    def sheet(self, title: str, example: str, pattern: str, problems: list[Problem]) -> Path:
        """Return the latest version of a sheet, and note which it is.

        Args:
            pattern: For its `plain` stem. The text of its first group orders the versions.
        """

        def version(path: Path) -> str:
            match = re.fullmatch(pattern, plain(path.stem))
            return (match and match[1]) or ""

        found = self.documents(pattern)
        if not found:
            raise self.lacks(title, example)
        chosen = max(found, key=version)
        message = f"{title}: {chosen.name}"
        if others := [path for path in found if path != chosen]:
            message += f" in {chosen.parent}; to read {some(others)} instead, add it as a root"
        if self.named and chosen not in self.named:
            message += f" ({some(file.name for file in self.named)} is not named like {example})"
        problems.append(Problem("note", message))
        return chosen

    def lacks(self, what: str, example: str) -> OtherLayout:
        """Return the error for a part of a download that is not there."""
        bare = islice(self.files(r"[^.]+"), _MOST_FILES_OPENED)
        archives = [path.name for path, _ in chain(self.files(_ARCHIVE), bare) if is_archive(path)]
        return OtherLayout(
            f"no {what} under {some(self.roots)}",
            f"looked for: {example}",
            f"Unpack {some(archives)} first."
            if archives
            else "Put that part of the download anywhere under that folder, or add it as a root.",
        )
