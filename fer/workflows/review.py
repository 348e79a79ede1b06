"""`fer review`: a private page of a run's test samples, as its methods saw them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fer.core.cache import digest
from fer.core.errors import UserError
from fer.core.progress import log
from fer.core.run import Run
from fer.core.samples import Samples
from fer.core.version import __version__
from fer.core.wording import counted
from fer.prepare.sources import source_digests
from fer.reporting.page import check_page_path
from fer.reporting.review.page import write_review
from fer.reporting.review.pictures import Pictures, draw, shown_recipes, titles
from fer.reporting.review.ranking import Ranking, rank
from fer.reporting.table import listed
from fer.workflows.experiment import Experiment
from fer.workflows.finished_runs import finished_runs
from fer.workflows.keys import samples_key

MOST_PICTURES = 40_000  # under 200 MB, which a browser still opens
_BY_ID = "--no-pictures lists the samples by id instead."


def review(
    run: Run | Path | str,
    out: Path | str = "review.html",
    *,
    roots: Sequence[Path | str] | Path | str = (),
    allow_changed: bool = False,
    pictures: bool = True,
    overwrite: bool = False,
) -> Path:
    """Write a page that shows a run's test samples as its methods saw them, worst errors first.

    The page holds faces from the corpus, so only its owner may read the file.

    Args:
        run: A finished run, or its folder.
        out: The HTML file to write.
        roots: Where the corpus lies now, if it has moved since the run.
        allow_changed: Show the present files of a corpus that has changed. The page says so.
        pictures: If false, samples are listed by id, and the corpus isn't read.
        overwrite: Replace the file if it exists.

    Returns:
        The path of the page.
    """
    out = Path(out)
    check_page_path(out, overwrite)
    ranking = rank(_only_run(run))
    if out.resolve() == (ranking.run.folder / "report.html").resolve():
        raise UserError(f"{out} is the run's report, which holds no faces", "Choose another name.")
    drawn = Pictures()
    if pictures and not all(method.outside for method in ranking.run.info.methods.values()):
        drawn = _pictures(ranking, _experiment(ranking.run, roots), allow_changed)
    for caveat in drawn.caveats:
        log.warning("warning: %s", caveat)
    write_review(ranking, drawn, out)
    content = "faces from the corpus, so don't share it" if drawn.albums else "no pictures"
    log.info("wrote %s, which only you can read. It holds %s.", out, content)
    return out


def _only_run(source: Run | Path | str) -> Run:
    runs = finished_runs(source)
    if len(runs) > 1:
        raise UserError("a review shows one run. Name one of these:", *(run.folder for run in runs))
    return runs[0]


def _experiment(run: Run, roots: Sequence[Path | str] | Path | str) -> Experiment:
    config = run.folder / "config.yaml"
    if not config.is_file():
        raise UserError(
            f"{run.folder} has no config.yaml, which says where its corpus lies",
            f"Restore that file. {_BY_ID}",
        )
    experiment = Experiment.gather(config, {"roots": roots or None})
    if missing := [root for root in experiment.roots if not root.exists()]:
        raise UserError(
            f"the corpus of {run.folder} is not at {missing[0]}",
            f"If it has moved, say where it lies now with --root. {_BY_ID}",
        )
    return experiment


def _pictures(ranking: Ranking, experiment: Experiment, allow_changed: bool) -> Pictures:
    info, samples = ranking.run.info, experiment.read_samples()
    sources, caveats = source_digests(samples), []
    if changes := _changes(ranking, samples, sources):
        if not allow_changed:
            raise UserError(
                f"the corpus at {experiment.roots[0]} has changed since the run, so its pictures "
                "may not be what the methods saw",
                *changes,
                "Restore it, or evaluate again. --allow-changed shows the present files, marked.",
                _BY_ID,
            )
        caveats.append(
            f"The corpus has changed since the run: {'; '.join(changes)}. The labels are the "
            "run's, but the pictures are from the present files."
        )
    if (release := info.versions.get("fer-lab")) != __version__ or info.format == 1:
        caveats.append(
            f"fer-lab {release} made this run. The pictures are prepared again by this release, "
            "so a crop may differ a little from what the methods saw."
        )
    if info.format == 1 and samples.kind == "clip":
        caveats.append("That release didn't record which of a clip's pictures a method read.")

    methods = {name: method for name, method in info.methods.items() if not method.outside}
    recipes = {recipe for method in methods.values() for recipe in shown_recipes(method, samples)}
    count = MOST_PICTURES // sum(len(titles(recipe, False)) for recipe in recipes)
    if count < len(ranking.samples):
        caveats.append(
            f"Only the {count:,} worst of the {len(ranking.samples):,} samples have pictures, "
            "which keeps this file small enough for a browser."
        )
    wanted = set(ranking.worst(count))
    rows = [row for row, sample in enumerate(samples) if sample.id in wanted]
    if not rows:
        raise UserError(f"none of the run's test samples is at {experiment.roots[0]}", _BY_ID)
    shown = replace(samples, rows=tuple(samples.rows[row] for row in rows))
    return replace(draw(methods, shown, [sources[row] for row in rows]), caveats=caveats)


def _changes(ranking: Ranking, samples: Samples, sources: list[str]) -> list[str]:
    """Say how the corpus differs from the one that was evaluated; empty if it doesn't."""
    info, ids = ranking.run.info, {sample.id for sample in samples}
    contents = samples_key(samples, sources)
    # The run's key also names the samples that counted, with or without those that lack a face.
    for dropped in (("unusable",), ("unusable", "no-face")):
        lost = {problem.sample for problem in info.problems if problem.kind in dropped}
        if digest(contents, sorted(ids - lost)) == info.samples_key:
            return []
    if gone := [sample.id for sample in ranking.samples if sample.id not in ids]:
        return [f"it lacks {counted(len(gone), 'test sample')}: {listed(gone)}"]
    return ["every test sample is there, but a file, a label, a subject or the list differs"]
