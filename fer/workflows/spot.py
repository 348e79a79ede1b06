"""Find the brief facial movements in long videos."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fer.core.errors import UnusableSample, UserError
from fer.core.files import refuse_outputs
from fer.core.progress import log
from fer.core.samples import Sample
from fer.core.spreadsheets import write_csv
from fer.core.wording import spelt_out
from fer.prepare.video import Video
from fer.spotting.events import COLUMNS, Event
from fer.spotting.settings import SpotSettings
from fer.spotting.spotter import VideoScan, open_timed, spot_steps
from fer.spotting.timeline import MOST_TIMELINES, SUFFIXES, Timeline, draw_timelines

if TYPE_CHECKING:
    from fer.deploy.predictor import Predictor


def spot(
    *videos: Path | str,
    model: Path | str | None = None,
    settings: Mapping[str, Any] | None = None,
    out: Path | str | None = None,
    timeline: Path | str | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Find brief facial movements in long videos, and return a table with a row for each.

    Args:
        videos: Video files, or folders of frames. Frames are counted from 0.
        model: Classifies each event, which adds the columns of `fer predict`.
        settings: Keys such as `threshold` and `fps`, as `--set` takes them.
        out: Where to write the table as CSV.
        timeline: Where to draw the regional motion and the events.
        overwrite: Replace those files if they exist.
    """
    chosen = SpotSettings.parse(settings or {})
    paths = [Path(video) for video in videos]
    out, timeline = (Path(target) if target else None for target in (out, timeline))
    _check_outputs(paths, out, timeline, overwrite)
    opened = _open_all(paths, chosen)
    predictor = _load(model, (settings or {}).get("detector")) if model else None
    rows, panels = [], []
    for video in opened:
        steps, panel = VideoScan(video, chosen), Timeline(spelt_out(video.path.name))
        panel.events = spot_steps(steps, chosen, panel.add if timeline else None)
        panel.seconds = steps.seconds
        panels.append(panel)
        first = video.numbers[0] if video.path.is_dir() else 0
        for event in panel.events:
            verdict = _classify(predictor, video, event, chosen) if predictor else []
            rows.append([spelt_out(video.path), *event.row(first), *verdict])
    scores = list(_columns(predictor, None)) if predictor else []
    table = pd.DataFrame(rows, columns=["file", *COLUMNS, *scores])
    if out:
        write_csv(table, out)
    if timeline:
        draw_timelines(panels, timeline)
    return table


def _check_outputs(
    paths: list[Path], out: Path | None, timeline: Path | None, overwrite: bool
) -> None:
    refuse_outputs([out, timeline], paths, overwrite)
    if timeline and timeline.suffix.lower() not in SUFFIXES:
        raise UserError(f"{timeline}: a timeline is written as {', '.join(SUFFIXES)}")
    if timeline and len(paths) > MOST_TIMELINES:
        raise UserError(f"a timeline holds up to {MOST_TIMELINES} videos, not {len(paths)}")


def _open_all(paths: Sequence[Path], settings: SpotSettings) -> list[Video]:
    """Name every video that can't be opened, before any time is spent on the others."""
    if not paths:
        raise UserError("no video was named")
    videos, failures = [], list[str]()
    for path in paths:
        try:
            videos.append(open_timed(path, settings.fps))
        except UserError as error:
            failures += error.args
    if failures:
        raise UserError(*dict.fromkeys(failures))
    return videos


def _load(model: Path | str, detector: str | None) -> "Predictor":
    from fer.workflows.predict import load

    return load(model, detector=detector)


def _classify(
    predictor: "Predictor", video: Video, event: Event, settings: SpotSettings
) -> list[Any]:
    frames: dict[str, Any] = {"onset": event.onset, "apex": event.apex, "offset": event.offset}
    sample = Sample(video.path.name, video.path, is_clip=True, fps=settings.fps, **frames)
    try:
        scores = predictor.classify(sample, settings.input)
    except UnusableSample as error:
        log.warning(
            "warning: the event at %.2f s is not classified: %s", event.apex_time, error.args[0]
        )
        scores = None
    return list(_columns(predictor, scores).values())


def _columns(predictor: "Predictor", scores: np.ndarray | None) -> dict[str, Any]:
    """Return the cells that `fer predict` would write; empty ones without scores."""
    row = (
        np.full(len(predictor.classes), np.nan) if scores is None else scores.astype(float).round(6)
    )
    cells = {
        key: values[0]
        for key, values in predictor.info.target.prediction_columns(row[None]).items()
    }
    return {key: "" if key == "predicted" else None for key in cells} if scores is None else cells
