"""Draw each processing stage for one image or clip."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from fer.core.errors import UserError, unknown
from fer.core.files import is_video, refuse_existing, replacing
from fer.core.progress import log
from fer.core.recipe import Recipe
from fer.core.samples import Sample
from fer.core.views import FRAME, ViewName
from fer.features.pictures import PICTURE_KEYS, Panel, mosaic, transform_panels
from fer.models.backbone import Backbone, BackboneSettings
from fer.prepare.corpus import prepare_sample

KEYS = (
    PICTURE_KEYS | {"weights"} | Recipe.model_fields.keys() - {"input", "source", "clip", "frames"}
)
FORMATS = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
_CONV1 = "AlexNet conv1 maps"
_ROWS, _PANEL_INCHES = 3, 3.6


def stages(
    source: Path | str,
    out: Path | str,
    *,
    input: Literal["photos", "faces"] = "photos",
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Path:
    """Draw what preparation and each feature make of one face, side by side in one picture.

    Args:
        source: An image, or a clip as a video file or a folder of frames.
        out: The picture to write: a PNG, JPEG, PDF or SVG file.
        input: `photos` (find the face) or `faces` (already cropped).
        settings: Keys of the preparation and the features, as `--set` takes them.
        overwrite: Replace the file if it exists.

    Returns:
        The path of the picture.
    """
    source, out, settings = Path(source), Path(out), dict(settings or {})
    for key in settings.keys() - KEYS:
        raise unknown("setting", key, KEYS)
    if not source.exists():
        raise UserError(f"no such file or folder: {source}")
    if out.suffix.lower() not in FORMATS:
        raise UserError(f"{out} names no picture format", f"End it in one of {', '.join(FORMATS)}.")
    if out.resolve() == source.resolve():
        raise UserError(f"{out} is the input", "Choose another name.")
    refuse_existing(out, overwrite)
    sample = Sample(source.name, source, is_clip=source.is_dir() or is_video(source))

    def prepared(view: ViewName) -> np.ndarray:
        row, problems = prepare_sample(
            sample, Recipe.pick({**settings, "input": input, "clip": view})
        )
        for problem in problems if view == "apex" else ():
            log.info("%s", problem)
        return row

    crop = prepared("apex")
    panels = [Panel("Crop at the apex" if sample.is_clip else "Crop", crop)]
    if sample.is_clip:
        flow = prepared("flow")
        panels += [
            Panel("Apex minus onset", prepared("difference")),
            Panel("Optical flow, onset to apex", crop, arrows=flow[..., :2]),
            Panel("Optical strain", flow[..., 2], "magma"),
        ]
    face = FRAME.to_input(torch.tensor(crop[None]))
    _draw([*panels, *transform_panels(face, settings), _conv1(face, settings)], out)
    return out


@torch.no_grad()
def _conv1(face: torch.Tensor, settings: Mapping[str, Any]) -> Panel:
    chosen = BackboneSettings.pick({**settings, "layer": 1})
    try:
        if not chosen.pretrained:
            raise UserError("weights=none leaves nothing to show", "Pass --set weights=FILE.")
        backbone = Backbone("alexnet", chosen, FRAME, load=True)
    except UserError as error:
        if chosen.pretrained and chosen.weights != "imagenet":  # the user's own file is at fault
            raise
        cause, remedy = error.args[:2]
        log.warning("warning: the conv1 maps are not drawn: %s\n  %s", cause, remedy)
        return Panel(_CONV1, f"Not drawn: AlexNet's ImageNet weights are missing. {remedy}")
    rows = backbone(face)[0]
    return Panel(_CONV1, mosaic(rows.unflatten(1, (len(rows), -1)).movedim(2, 0), 8), "magma")


def _draw(panels: list[Panel], out: Path) -> None:
    columns = -(-len(panels) // _ROWS)
    figure = Figure((columns * _PANEL_INCHES, _ROWS * (_PANEL_INCHES + 0.3)), layout="constrained")
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(_ROWS, columns, number, title=panel.title)
        axes.set_axis_off()
        _draw_panel(axes, panel)
    with replacing(out) as temporary:
        figure.savefig(temporary, dpi=110)


def _draw_panel(axes: Axes, panel: Panel) -> None:
    if isinstance(panel.picture, str):
        axes.text(0.5, 0.5, textwrap.fill(panel.picture, 38), ha="center", va="center")
        return
    height, width = panel.picture.shape[:2]
    axes.imshow(panel.picture, panel.colours, extent=(0, width, height, 0))
    for number, (left, top, right, bottom) in enumerate(panel.boxes):
        size = (right - left) * width, (bottom - top) * height
        thickness = 7 * (right - left)  # so that both eyes show behind each eye
        axes.add_patch(
            Rectangle(
                (left * width, top * height), *size, fill=False, color=f"C{number}", lw=thickness
            )
        )
    if panel.points is not None:
        axes.plot(*panel.points.T, "o", color="red", markersize=4)
    if panel.arrows is not None:
        centres = (np.arange(len(panel.arrows)) + 0.5) / len(panel.arrows)
        across, down = np.moveaxis(panel.arrows, 2, 0)
        # A map's spread is near 1, so a typical arrow is half a cell long.
        scale = 2 * len(centres)
        axes.quiver(centres * width, centres * height, across, -down, color="cyan", scale=scale)
