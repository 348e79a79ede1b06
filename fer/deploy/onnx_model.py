"""An exported model, run by ONNX Runtime without torch."""

import io
import re
from contextlib import redirect_stdout
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from fer.core.errors import UserError
from fer.core.files import bundled
from fer.core.modelfile import ModelInfo
from fer.core.progress import log
from fer.deploy.baselines import Rows
from fer.deploy.onnx_file import REMEDY, refuse_unsafe, with_output

SCORES, EMBEDDING = "scores", "embedding"
_CUDA = "CUDAExecutionProvider"
_SMALL_BYTES = 8_000_000
_AVX512_VNNI = 23  # OpenCV's number for it, which Python has no name for


class OnnxModel:
    """A file that `fer export` wrote. Threads may share it.

    Its inputs are those of `info.preparation` in order, and then the same again for a baseline.

    Attributes:
        metadata: The file's own entries, each of them JSON.
    """

    def __init__(self, path: Path, device: str = "cpu") -> None:
        self._path, self._device = path, device
        self._session = self._open(self._content())
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.info = ModelInfo.from_metadata(self.metadata, path)
        self._inputs = [one.name for one in self._session.get_inputs()]
        count = len(self.info.preparation) * (1 + self.info.subject_baseline)
        if len(self._inputs) != count:
            raise UserError(f"{path} has {len(self._inputs)} inputs, but describes {count}", REMEDY)

    def scores(self, rows: Rows, baseline: Rows | None = None) -> np.ndarray:
        """Return (rows, outputs) scores."""
        return self._run(self._session, [SCORES], rows, baseline)[0]

    def embed(self, rows: Rows, baseline: Rows | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores and the (rows, width) embeddings."""
        scores, embeddings = self._run(self._embedder, [SCORES, EMBEDDING], rows, baseline)
        return scores, embeddings

    def feed(self, rows: Rows, baseline: Rows | None = None) -> dict[str, np.ndarray]:
        """Return the arrays by the names of the graph's inputs."""
        parts = [rows, baseline] if baseline and self.info.subject_baseline else [rows]
        arrays = [part[recipe] for part in parts for recipe in self.info.preparation]
        return dict(zip(self._inputs, arrays, strict=True))

    @cached_property
    def _embedder(self) -> onnxruntime.InferenceSession:
        if EMBEDDING in [output.name for output in self._session.get_outputs()]:
            return self._session
        if EMBEDDING not in self.metadata:
            raise UserError(
                f"{self._path} was exported without embeddings",
                "Export it again, or name the .safetensors file.",
            )
        return self._open(with_output(self._content(), EMBEDDING))

    def _run(
        self,
        session: onnxruntime.InferenceSession,
        names: list[str],
        rows: Rows,
        baseline: Rows | None,
    ) -> list[np.ndarray]:
        feed, count = self.feed(rows, baseline), len(rows[self.info.preparation[0]])
        try:
            scores, *others = session.run(names, feed)
            return [scores.reshape(count, len(self.info.target.names)), *others]
        except Exception as error:
            raise UserError(
                f"{self._path} doesn't match its own description", str(error), REMEDY
            ) from None

    def _content(self) -> bytes:
        content = self._path.read_bytes()
        if self._path.parent != bundled("checkpoints"):
            refuse_unsafe(content, self._path)
        return content

    def _open(self, content: bytes) -> onnxruntime.InferenceSession:
        gpu, options = _gpu_index(self._device), onnxruntime.SessionOptions()
        # A small model's threads mostly wait for each other. OpenCV's count respects containers.
        options.intra_op_num_threads = 1 if len(content) < _SMALL_BYTES else cv2.getNumberOfCPUs()
        options.log_severity_level = 4  # its failures reach us as exceptions
        options.add_session_config_entry("session.load_model_format", "ONNX")
        # Threads that spin between batches take the cores that decoding and detection need.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Without VNNI, an x86 processor's fastest int8 sums overflow, so ask for the exact ones.
        if not cv2.checkHardwareSupport(_AVX512_VNNI):
            options.add_session_config_entry("session.x64quantprecision", "1")
        try:
            session, messages = _open_session(content, options, gpu)
        except Exception as error:  # its errors share no base
            raise UserError(f"ONNX Runtime can't load {self._path}", str(error), REMEDY) from None
        if gpu is not None and _CUDA not in session.get_providers():
            if self._device != "auto":
                raise UserError(
                    f"ONNX Runtime can't use the device '{self._device}'",
                    *messages,
                    "Check the driver and the CUDA libraries, or pass --device cpu.",
                )
            log.info("ONNX Runtime finds no GPU that it can use, so the model runs on the CPU")
        session.disable_fallback()
        return session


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
