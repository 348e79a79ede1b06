"""An exported model, run by ONNX Runtime without torch."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime

from fer.core.errors import UserError
from fer.core.files import bundled
from fer.core.modelfile import ModelInfo
from fer.core.progress import log
from fer.core.recipe import Recipe

_CUDA = "CUDAExecutionProvider"
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_SMALL_BYTES = 8_000_000
_REMEDY = "Name a file written by `fer export`, or copy it again."


class OnnxModel:
    """A file that `fer export` wrote. Threads may share it."""

    def __init__(self, path: Path, device: str = "cpu") -> None:
        self._path = path
        gpu, content = _gpu_index(device), path.read_bytes()
        if path.parent != bundled("checkpoints"):
            _refuse_unsafe(content, path)
        options = onnxruntime.SessionOptions()
        # A small model's threads mostly wait for each other. OpenCV's count respects containers.
        options.intra_op_num_threads = 1 if len(content) < _SMALL_BYTES else cv2.getNumberOfCPUs()
        options.log_severity_level = 4  # its failures reach us as exceptions
        options.add_session_config_entry("session.load_model_format", "ONNX")
        # Threads that spin between batches take the cores that decoding and detection need.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session, messages = _open_session(content, options, gpu)
        except Exception as error:  # its errors share no base
            raise UserError(f"ONNX Runtime can't load {path}", str(error), _REMEDY) from None
        if gpu is not None and _CUDA not in self._session.get_providers():
            if device != "auto":
                raise UserError(
                    f"ONNX Runtime can't use the device '{device}'",
                    *messages,
                    "Check the driver and the CUDA libraries, or pass --device cpu.",
                )
            log.info("ONNX Runtime finds no GPU that it can use, so the model runs on the CPU")
        self._session.disable_fallback()
        self.info = ModelInfo.from_metadata(self._session.get_modelmeta().custom_metadata_map, path)
        if len(self.info.preparation) != 1 or len(self._session.get_inputs()) != 1:
            raise UserError(f"{path} should have exactly one input", _REMEDY)
        self._input = self._session.get_inputs()[0].name

    def scores(self, rows: Mapping[Recipe, np.ndarray]) -> np.ndarray:
        """Return (rows, classes) scores for the rows of the model's one recipe."""
        batch = rows[self.info.preparation[0]]
        try:
            (scores,) = self._session.run(["scores"], {self._input: batch})
            return scores.reshape(len(batch), len(self.info.classes))
        except Exception as error:
            raise UserError(
                f"{self._path} doesn't match its own description", str(error), _REMEDY
            ) from None


def _gpu_index(device: str) -> int | None:
    """Return the GPU to try, or None for the CPU."""
    has_cuda = _CUDA in onnxruntime.get_available_providers()  # true of a build, even with no GPU
    if device == "cpu" or (device == "auto" and not has_cuda):
        return None
    if not has_cuda or not (match := re.fullmatch(r"auto|cuda(?::(\d+))?", device)):
        raise UserError(
            f"this ONNX Runtime has no device '{device}'",
            "Pass --device cpu, install onnxruntime-gpu for cuda, or name a .safetensors model.",
        )
    return int(match[1] or 0)


def _open_session(
    content: bytes, options: onnxruntime.SessionOptions, gpu: int | None
) -> tuple[onnxruntime.InferenceSession, list[str]]:
    """Return a session, which is on the CPU if the GPU failed, and ONNX Runtime's reasons."""
    if gpu is None:
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"]), []
    # It prints its reasons, which would end up among predictions that are piped elsewhere.
    with redirect_stdout(io.StringIO()) as printed:
        onnxruntime.preload_dlls()  # pip's CUDA libraries are not on the loader's path
        provider = (_CUDA, {"device_id": str(gpu), "use_tf32": "0"})
        session = onnxruntime.InferenceSession(content, options, [provider])
    return session, re.findall(r"^(?:EP Error|Failed) .*", printed.getvalue(), re.MULTILINE)


def _refuse_unsafe(content: bytes, path: Path) -> None:
    """Stop a stranger's file from reading other files, or from running vendors' operators."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        raise UserError(f"{path} is damaged, or not an ONNX file", _REMEDY) from None
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto) and (part.data_location or part.external_data):
            raise UserError(f"{path} keeps its weights in other files, which is refused", _REMEDY)
        if isinstance(part, onnx.NodeProto) and part.domain not in _STANDARD_DOMAINS:
            operator = f"{part.domain}.{part.op_type}"
            raise UserError(f"{path} uses the non-standard operator {operator}", _REMEDY)


def _parts(message: Any) -> Iterator[Any]:
    """Yield a protocol buffer and all those within it."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(child)
