"""`fer report`: merge finished runs into one report."""

from pathlib import Path

from fer.core.errors import UserError
from fer.core.files import refuse_existing
from fer.core.progress import log
from fer.core.run import Run
from fer.reporting.exports import table_paths
from fer.reporting.groups import Group
from fer.reporting.page import check_page_path, write_report
from fer.reporting.rendering import write_figures
from fer.workflows.finished_runs import finished_runs


def report(
    *runs: Run | Path | str,
    out: Path | str = "report.html",
    overwrite: bool = False,
    against: str | None = None,
) -> list[Group]:
    """Write one report for several runs, with its tables and figures as files beside it.

    Args:
        runs: Finished runs, their folders, or folders of runs.
        out: The HTML file to write.
        overwrite: Replace the files of an earlier report.
        against: A method, named before the scores were seen, to test against each of the others.

    Returns:
        The methods, ranked within each group of runs that share their samples and folds.
    """
    out = Path(out)
    if not runs:
        raise UserError("no run to report", "Name a folder that `fer evaluate` wrote.")
    check_page_path(out, overwrite)
    for path in table_paths(out):
        refuse_existing(path, overwrite)
    figures = out.with_name(f"{out.stem}-figures")
    if figures.exists() and not overwrite:
        raise UserError(f"{figures} already exists", "Choose another name, or pass --overwrite.")

    found = [run for source in runs for run in finished_runs(source)]
    groups = write_report(list({run.folder.resolve(): run for run in found}.values()), out, against)
    write_figures(groups, figures)
    log.info(f"wrote {out}, with its tables beside it and its figures in {figures}")
    return groups
