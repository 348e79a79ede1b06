"""The runs that a user names to `report` or `review`."""

from pathlib import Path

from fer.core.errors import UserError
from fer.core.run import Run


def finished_runs(source: Run | Path | str) -> list[Run]:
    """Return a run, the run of each of its splits, or all those in a folder."""
    if isinstance(source, Run):
        if not source.finished:
            raise UserError(f"{source.folder} is not finished", "Let its other shards end first.")
        return list(source.parts or [source])
    folder = Path(source)
    inside = [] if (folder / "run.json").exists() else sorted(folder.glob("*/config.yaml"))
    return [run for config in inside for run in finished_runs(config.parent)] or [Run.open(folder)]
