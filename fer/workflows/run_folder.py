"""A run's folder: one experiment owns it, and only that one resumes in it."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from fer.core.cache import digest, read_checked, write_checked
from fer.core.errors import UserError
from fer.core.leases import Lease, in_use
from fer.methods.fingerprint import file_digest

_RESULTS = (
    "predictions.csv",
    "metrics.json",
    "run.json",
    "videos.csv",
    "occlusion.csv",
    "attention.json",
)
_OWN_FOLDERS = "folders.json"
_OUTPUTS = (
    *_RESULTS,
    "config.yaml",
    "report.html",
    *(f"report-table.{k}" for k in ("tex", "md", "csv")),
)


def safe_name(text: str) -> str:
    return re.sub(r"[^\w+.]+", "-", text).strip("-.")


def default_folder(corpus: str, methods: Sequence[str], key: str) -> Path:
    chosen = methods[0] if len(methods) == 1 else f"{len(methods) or 'outside'}-methods"
    return Path("runs") / f"{safe_name(corpus)[:40]}-{safe_name(chosen)[:40]}-{key[:8]}"


class RunFolder:
    """Holds the results, and each finished fold under `folds/KEY`, where KEY names the owner."""

    def __init__(self, path: Path, key: str) -> None:
        self.path, self.key = path, key
        self._folds = path / "folds"

    def lock(self) -> FileLock:
        return FileLock(self._folds / "lock")

    def refuse_if_taken(self, overwrite: bool) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise UserError(f"{self.path} is a file", "Name a folder with --out.")
        # Looked for first, because another shard of this run writes them after its claim.
        has_results = any((self.path / name).exists() for name in _OUTPUTS)
        owners = {owner.name for owner in self._owners()}
        if not overwrite and owners != {self.key} and (owners or has_results):
            raise UserError(
                f"{self.path} holds the results of other settings, data or another release",
                "Choose another folder with --out, or pass --overwrite to replace them.",
            )

    def _owners(self) -> list[Path]:
        return list(self._folds.glob("[0-9a-f]" * len(self.key)))

    def claim(self, overwrite: bool) -> Lease:
        """Take the folder. An unfinished run of the same experiment carries on in any case.

        Returns:
            What to hold while working, in a `with` block, so that no other run erases the folder.
        """
        self.refuse_if_taken(overwrite)
        self._folds.mkdir(parents=True, exist_ok=True)
        with self.lock():
            self.refuse_if_taken(overwrite)
            if overwrite and (self._owners() != [self._folds / self.key] or self.is_finished()):
                if in_use(self._folds):
                    raise UserError(
                        f"another run is still working in {self.path}",
                        "Let it finish or stop it, or choose another folder with --out.",
                    )
                for name in _OUTPUTS:
                    (self.path / name).unlink(missing_ok=True)
                for old in self._owners():
                    for name in read_checked(old / _OWN_FOLDERS) or ():
                        shutil.rmtree(self.path / Path(name).name, ignore_errors=True)
                    shutil.rmtree(old)
            (self._folds / self.key).mkdir(exist_ok=True)
            return Lease(self._folds)

    def own_folder(self, name: str) -> Path:
        """Return a folder for this run's logs or weights, which `--overwrite` removes with it."""
        record, folder = self._folds / self.key / _OWN_FOLDERS, self.path / name
        with self.lock():
            if name not in (names := read_checked(record) or []):
                if folder.exists():
                    raise UserError(
                        f"{folder} isn't this run's", "Move it, or choose another --out."
                    )
                write_checked(record, [*names, name])
        return folder

    def store(self, method: str, device: str) -> Path:
        """Return where a method's folds go. Each kind of device has its own."""
        return self._folds / self.key / f"{safe_name(method)[:40]}-{digest(method, device[:3])[:8]}"

    def _checksums(self) -> dict[str, str]:
        present = [name for name in _RESULTS if (self.path / name).is_file()]
        return {name: file_digest(self.path / name) for name in present}

    def mark_finished(self) -> None:
        write_checked(self._folds / self.key / "finished.json", self._checksums())

    def is_finished(self) -> bool:
        marked = read_checked(self._folds / self.key / "finished.json")
        return marked == self._checksums() and (self.path / "report.html").is_file()
