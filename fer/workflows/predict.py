"""Classify faces with a finished model."""

import csv
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from fer.core.errors import UserError
from fer.core.files import refuse_existing, replacing
from fer.core.modelfile import DEFAULT_MODEL, find_model
from fer.core.samples import Input
from fer.core.spreadsheets import as_text
from fer.deploy.annotate import annotated, check_annotation
from fer.deploy.inputs import Inputs
from fer.deploy.onnx_model import OnnxModel
from fer.deploy.predictor import Predictor
from fer.deploy.results import Prediction, UnreadableInputs, columns

if TYPE_CHECKING:
    import pandas as pd


def load(
    model: Path | str = DEFAULT_MODEL,
    *,
    device: str = "cpu",
    detector: Path | str | None = None,
    method: Path | str | None = None,
) -> Predictor:
    """Open a model for prediction.

    Args:
        model: A shipped model's name, an `.onnx` file or a `.safetensors` file. Only the last
            needs torch, and so does a shipped model on a GPU.
        detector: Replaces the one that the model was trained with.
        method: The YAML file of your own network, which a model file can't import by itself.
    """
    path = find_model(model, ".onnx" if device in ("cpu", "auto") else ".safetensors")
    detector = None if detector is None else str(detector)
    if path.suffix.lower() == ".onnx":
        return Predictor(OnnxModel(path, device), detector)
    from fer.methods.stored import StoredModel

    return Predictor(StoredModel.open(path, device=device, method=method), detector)


def predict(
    inputs: Inputs,
    model: Path | str = DEFAULT_MODEL,
    *,
    input: Input | None = None,
    device: str = "cpu",
    detector: Path | str | None = None,
    method: Path | str | None = None,
) -> "pd.DataFrame":
    """Return a row per face. For many calls, `load` the model once."""
    return load(model, device=device, detector=detector, method=method).predict(inputs, input)


def write_predictions(
    predictor: Predictor,
    inputs: list[Path],
    out: Path | TextIO,
    *,
    input: Input | None = None,
    annotate: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Stream predictions as CSV, and perhaps draw them on a copy of the one input."""
    targets = [target for target in (out, annotate) if isinstance(target, Path)]
    for index, target in enumerate(targets):
        if any(target.resolve() == other.resolve() for other in inputs + targets[:index]):
            raise UserError(f"{target} is named twice", "Give each output a name of its own.")
        refuse_existing(target, overwrite)
    predictions = predictor.stream(inputs, input, keep_images=annotate is not None)
    if annotate:
        if predictor.info.kind != "still":
            raise UserError("--annotate needs a still-image model; this one scores whole clips")
        check_annotation(inputs, annotate)
        predictions = annotated(predictions, inputs[0], annotate)
    # If nothing at all can be read, this raises before any output is started.
    predictions = chain(list(islice(predictions, 1)), predictions)
    if isinstance(out, Path):
        with replacing(out) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
            unreadable = _write_csv(predictions, predictor.classes, file)
    else:
        unreadable = _write_csv(predictions, predictor.classes, out)
    if unreadable:
        raise unreadable


def _write_csv(
    predictions: Iterable[Prediction], classes: Sequence[str], file: TextIO
) -> UnreadableInputs | None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns(classes))
    try:
        for prediction in predictions:
            for row in prediction.rows(classes):
                writer.writerow(_text(cell) if isinstance(cell, str) else cell for cell in row)
    except UnreadableInputs as error:
        return error
    return None


def _text(cell: str) -> str:
    """Disarm formulas, and spell out the bytes of a file name that aren't text."""
    return as_text(cell.encode(errors="backslashreplace").decode())
