"""Choosing ONNX Runtime's device, with a stand-in for its GPU build on a machine without a GPU."""

import onnxruntime
import pytest

from fer.core.errors import UserError
from fer.core.files import bundled
from fer.deploy.onnx_model import OnnxModel

MODEL = bundled("checkpoints") / "ferplus.onnx"


@pytest.fixture
def calls(monkeypatch):
    """What was asked of the GPU build, in order."""
    made, create = [], onnxruntime.InferenceSession._create_inference_session

    def create_without_gpu(session, providers, *rest):
        if providers != ["CPUExecutionProvider"]:
            made.append(providers[0][1]["device_id"])
            session._fallback_providers = ["CPUExecutionProvider"]
            raise RuntimeError("CUDA failure 100: no CUDA-capable device is detected")
        create(session, providers, *rest)

    both = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: both)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: made.append("preload"))
    monkeypatch.setattr(
        onnxruntime.InferenceSession, "_create_inference_session", create_without_gpu
    )
    return made


def test_auto_takes_the_cpu_and_says_so_without_touching_the_output(calls, caplog, capsys):
    with caplog.at_level("INFO", "fer"):
        OnnxModel(MODEL, "auto")
    assert calls == ["preload", "0"]
    assert "runs on the CPU" in caplog.text
    assert not capsys.readouterr().out


def test_a_named_gpu_that_fails_is_an_error_with_the_reason(calls):
    with pytest.raises(UserError, match="no CUDA-capable device"):
        OnnxModel(MODEL, "cuda:1")
    assert calls == ["preload", "1"]
