"""`fer export`: a model file to one ONNX file."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, get_args

import numpy as np

from fer.core.errors import UserError, unknown
from fer.core.files import refuse_existing, replacing
from fer.core.modelfile import DEFAULT_MODEL, ModelInfo
from fer.core.progress import log
from fer.core.samples import Input
from fer.deploy.checking import MOST_LOSS, CheckSet, Comparison
from fer.deploy.export import check_against, examples, save, trace
from fer.deploy.onnx_model import OnnxModel
from fer.deploy.precision import to_float16, to_int8
from fer.methods.stored import StoredModel

Precision = Literal["float32", "float16", "int8"]
_MOST_UNCHECKED_CHANGE = 0.05  # in a score, on made-up inputs
_NOTICEABLY_SLOWER = 1.1


def export(
    model: Path | str = DEFAULT_MODEL,
    out: Path | str | None = None,
    *,
    method: Any = None,
    precision: Precision = "float32",
    check: Sequence[Path | str] | None = None,
    protocol: str | None = None,
    input: Input | None = None,
    allow_loss: bool = False,
    embeddings: bool = False,
    allow_training_data: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write a model as ONNX, with all steps from the crop to the scores inside.

    Args:
        model: A model file, a Lightning checkpoint, or a shipped model's name.
        out: The file to write. By default it has the model's name, in the working folder.
        method: Your own network, if the model has one, as `fer.train` took it.
        precision: `float16` halves the file. `int8` quarters it, and needs `check`.
        check: A dataset and its roots, such as `("table", "samples.csv")`, on which `int8` is
            calibrated and any precision is scored. The result goes into the file's metadata.
        protocol: Which samples and classes of that dataset.
        input: What that dataset's files are: `photos`, `faces` or `flow`.
        allow_loss: Write the file even if its score falls by more than 0.01.
        embeddings: Add `embedding` as a second output.
        allow_training_data: Export a classifier even if it stores its training features.
        overwrite: Replace the file if it exists.

    Returns:
        The path of the ONNX file.
    """
    out = Path(out or f"{Path(model).stem}.onnx")
    _check_request(out, precision, check)
    refuse_existing(out, overwrite)
    stored = StoredModel.open(model, method=method)
    stored.model.require_shareable(str(model), allow_training_data)
    info, module, samples = stored.info, stored.module(), None
    if check:
        dataset, roots = str(check[0]), [Path(root) for root in check[1:]]
        samples = CheckSet.read(info, dataset, roots, protocol, input, precision == "int8")
    graph, notes = trace(module, info), dict[str, object](precision=precision)
    with TemporaryDirectory() as folder, replacing(out) as written:
        exact = written if precision == "float32" else Path(folder, "float32.onnx")
        save(graph, info, exact, notes, embeddings)
        difference = check_against(exact, module)
        log.info("in float32, ONNX Runtime matches PyTorch to %.1g at two batch sizes", difference)
        if precision == "float16":
            graph = to_float16(graph)
        elif precision == "int8" and samples:
            feed, batches = OnnxModel(exact).feed, samples.batches(samples.calibration)
            graph = to_int8(graph, (feed(rows, baseline) for _, rows, baseline in batches))
        save(graph, info, written, notes, embeddings)
        if precision != "float32":
            _require_running(written, info, precision)
        if samples:
            comparison = samples.compare(exact, written, precision)
            _judge(comparison, allow_loss)
            save(graph, info, written, notes | {"check": comparison.model_dump()}, embeddings)
        elif precision != "float32" and not allow_loss:
            _require_close(OnnxModel(exact), OnnxModel(written), precision)
    return out


def read_comparison(path: Path) -> Comparison:
    """Return what `check` measured when this file was exported."""
    return Comparison.model_validate_json(OnnxModel(path).metadata["check"])


def _check_request(out: Path, precision: str, check: Sequence[Path | str] | None) -> None:
    if out.suffix.lower() != ".onnx":
        raise UserError(f"{out} should be named as an .onnx file")
    if precision not in get_args(Precision):
        raise unknown("precision", precision, get_args(Precision))
    example = "Name a dataset and its root, as in --check table samples.csv."
    if check is not None and (isinstance(check, str | Path) or len(check) < 2):
        raise UserError("--check takes a dataset and its root", example)
    if precision == "int8" and not check:
        raise UserError("int8 must be calibrated on real samples", example)


def _require_running(path: Path, info: ModelInfo, precision: str) -> None:
    try:
        OnnxModel(path).scores(*examples(info, 1, 1))
    except UserError as error:
        raise UserError(
            f"ONNX Runtime can't run this model in {precision}, so no file was written",
            *error.args[1:-1],
            "Leave out --precision.",
        ) from None


def _judge(comparison: Comparison, allow_loss: bool) -> None:
    before, after = comparison.before, comparison.after
    if comparison.loss > MOST_LOSS and not allow_loss:
        raise UserError(
            f"{after.precision} loses {100 * comparison.loss:.1f} points, so no file was written",
            *str(comparison).splitlines(),
            "Choose a higher precision, or pass --allow-loss.",
        )
    if after.milliseconds > _NOTICEABLY_SLOWER * before.milliseconds:
        log.warning("warning: %s is slower than float32 on this processor", after.precision)


def _require_close(exact: OnnxModel, reduced: OnnxModel, precision: str) -> None:
    inputs = examples(exact.info, 16, 4)
    expected = exact.scores(*inputs)
    change = np.abs(reduced.scores(*inputs) - expected).max() / max(np.abs(expected).max(), 1)
    if not change <= _MOST_UNCHECKED_CHANGE:
        raise UserError(
            f"{precision} changes a score by {change:.2g}, so no file was written",
            "Measure the loss on real samples with --check DATASET ROOT, or pass --allow-loss.",
        )
    log.info("%s changes scores by at most %.1g on made-up inputs", precision, change)
