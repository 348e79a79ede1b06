"""The report: one self-contained HTML page with no script and no image of a face."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fer.core.errors import UserError
from fer.core.files import refuse_existing, write_text
from fer.core.run import Run
from fer.core.version import __version__
from fer.reporting import comparisons, details, figures, summary
from fer.reporting.exports import table_paths, write_tables
from fer.reporting.groups import Group, group_runs
from fer.reporting.panels import Plot
from fer.reporting.published import rafd2013
from fer.reporting.targets import presentation


def write_report(runs: Sequence[Run], path: Path, against: str | None = None) -> list[Group]:
    """Write the page, and its tables as LaTeX, Markdown and CSV beside it; return what it shows."""
    groups = group_runs(runs, against)
    page = (
        templates()
        .get_template("report.html")
        .render(
            groups=groups,
            version=__version__,
            across_groups=list(rafd2013.tables(groups)),
            exports=[export.name for export in table_paths(path)],
        )
    )
    write_tables(groups, path)
    write_text(path, page)
    return groups


def check_page_path(path: Path, overwrite: bool) -> None:
    """Stop before any work unless a page may be written there."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{path} is not the name of an HTML file", "End --out with .html.")
    refuse_existing(path, overwrite)


@cache
def templates() -> Environment:
    """Return the pages' templates, in which every value is escaped."""
    environment = Environment(
        loader=PackageLoader("fer.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(
        comparisons=comparisons,
        details=details,
        summary=summary,
        figures=figures,
        presentation=presentation,
        svg=_svg,
    )
    return environment


def _svg(plot: Plot) -> Markup:
    from fer.reporting.rendering import svg  # many pages have no plot, and matplotlib loads slowly

    return Markup(svg(plot))
