"""Score faces with a finished model."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from fer.core.errors import UserError, needing_full_install
from fer.core.files import refuse_outputs, replacing
from fer.core.modelfile import DEFAULT_MODEL, find_model
from fer.core.samples import Input
from fer.deploy.annotate import annotated, check_annotation
from fer.deploy.inputs import Inputs
from fer.deploy.onnx_model import OnnxModel
from fer.deploy.options import Options
from fer.deploy.predictor import Predictor
from fer.deploy.results import Prediction, UnreadableInputs
from fer.deploy.tables import Layout, saving_embeddings, write_csv

if TYPE_CHECKING:
    import pandas as pd


def load(
    model: Path | str = DEFAULT_MODEL,
    *,
    device: str = "cpu",
    detector: Path | str | None = None,
    threshold: float | None = None,
    method: Path | str | None = None,
) -> Predictor:
    """Open a model for prediction.

    Args:
        model: A shipped model's name, an `.onnx` file or a `.safetensors` file. Only the last
            needs torch, and so does a shipped model on a GPU.
        device: `cpu`, `cuda` or `cuda:N`.
        detector: Replaces the face detector that the model was trained with.
        threshold: The detector's confidence, from 0 to 1, that a face needs to be found.
        method: The YAML file of your own network, which a model file can't import by itself.
    """
    path = find_model(model, ".onnx" if device in ("cpu", "auto") else ".safetensors")
    detector = None if detector is None else str(detector)
    if path.suffix.lower() == ".onnx":
        return Predictor(OnnxModel(path, device), detector, threshold)
    with needing_full_install(path.name):
        from fer.methods.stored import StoredModel

    return Predictor(StoredModel.open(path, device=device, method=method), detector, threshold)


def predict(
    inputs: Inputs,
    model: Path | str = DEFAULT_MODEL,
    *,
    input: Input | None = None,
    device: str = "cpu",
    detector: Path | str | None = None,
    threshold: float | None = None,
    method: Path | str | None = None,
    smooth: float = 0.0,
    baseline: float | None = None,
    reference: Inputs | None = None,
    window: float | None = None,
    stride: float | None = None,
    subject: str | None = None,
    embeddings: bool = False,
    details: bool = False,
) -> "pd.DataFrame":
    """Load a model, and return a table with a row for each face in the inputs.

    The arguments are those of [`load`][fer.load] and
    [`Predictor.predict`][fer.deploy.predictor.Predictor.predict]. To predict many times, load the
    model once instead.
    """
    predictor = load(model, device=device, detector=detector, threshold=threshold, method=method)
    return predictor.predict(
        inputs,
        input,
        smooth=smooth,
        baseline=baseline,
        reference=reference,
        window=window,
        stride=stride,
        subject=subject,
        embeddings=embeddings,
        details=details,
    )


def write_predictions(
    predictor: Predictor,
    inputs: list[Path],
    out: Path | TextIO,
    options: Options,
    *,
    details: bool = False,
    annotate: Path | None = None,
    embeddings: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Stream predictions as CSV, and perhaps save their embeddings and draw them on the input."""
    references = options.reference if isinstance(options.reference, list) else []
    table = out if isinstance(out, Path) else None
    files = (one for one in inputs + references if isinstance(one, Path))
    refuse_outputs([table, annotate, embeddings], files, overwrite)
    if embeddings and embeddings.suffix.lower() != ".npy":
        raise UserError(f"embeddings can't be written as {embeddings}", "End the name in .npy.")
    options = replace(options, keep_images=bool(annotate), embeddings=bool(embeddings))
    predictions = predictor.run(inputs, options)
    if annotate:
        if predictor.info.kind != "still":
            raise UserError("--annotate needs a still-image model; this one scores whole clips")
        check_annotation(inputs, annotate)
        predictions = annotated(predictions, inputs[0], annotate, predictor.info.target)
    # If nothing at all can be read, this raises before any output is started.
    predictions = chain(list(islice(predictions, 1)), predictions)
    unreadable: list[UnreadableInputs] = []
    predictions = _readable(predictions, unreadable)
    with ExitStack() as stack:
        if embeddings:
            predictions = saving_embeddings(predictions, stack.enter_context(replacing(embeddings)))
        if isinstance(out, Path):
            temporary = stack.enter_context(replacing(out))
            out = stack.enter_context(temporary.open("w", encoding="utf-8", newline=""))
        write_csv(predictions, Layout(predictor.info.target, bool(options.window), details), out)
    if unreadable:
        raise unreadable[0]


def _readable(
    predictions: Iterable[Prediction], unreadable: list[UnreadableInputs]
) -> Iterator[Prediction]:
    """Hold back the error at the end, so that the files are completed first."""
    try:
        yield from predictions
    except UnreadableInputs as error:
        unreadable.append(error)
