"""Facial expression and micro-expression recognition.

Each name is imported on first use, so that `fer --help` starts without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fer.core.errors import UserError as UserError
from fer.core.errors import needing_full_install
from fer.core.version import __version__ as __version__

if TYPE_CHECKING:
    from fer.core.intervals import Candidate as Candidate
    from fer.core.run import Run as Run
    from fer.models.spec import NetworkSpec as NetworkSpec
    from fer.training.batch import Batch as Batch
    from fer.workflows.check import check as check
    from fer.workflows.datamodules import CASME2DataModule as CASME2DataModule
    from fer.workflows.datamodules import CorpusDataModule as CorpusDataModule
    from fer.workflows.datamodules import RaFDDataModule as RaFDDataModule
    from fer.workflows.datamodules import SAMMDataModule as SAMMDataModule
    from fer.workflows.datamodules import SMICDataModule as SMICDataModule
    from fer.workflows.demo import demo as demo
    from fer.workflows.evaluate import evaluate as evaluate
    from fer.workflows.export import export as export
    from fer.workflows.expression_module import ExpressionModule as ExpressionModule
    from fer.workflows.lightning import lightning_module as lightning_module
    from fer.workflows.predict import load as load
    from fer.workflows.predict import predict as predict
    from fer.workflows.report import report as report
    from fer.workflows.review import review as review
    from fer.workflows.spot import spot as spot
    from fer.workflows.stages import stages as stages
    from fer.workflows.train import train as train

_COMMANDS = ("check", "demo", "evaluate", "export", "report", "review", "spot", "stages", "train")
_CORPORA = ("Corpus", "RaFD", "CASME2", "SAMM", "SMIC")
_HOMES = {
    **{name: f"fer.workflows.{name}" for name in _COMMANDS},
    **{f"{corpus}DataModule": "fer.workflows.datamodules" for corpus in _CORPORA},
    "load": "fer.workflows.predict",
    "predict": "fer.workflows.predict",
    "lightning_module": "fer.workflows.lightning",
    "ExpressionModule": "fer.workflows.expression_module",
    "Candidate": "fer.core.intervals",
    "Run": "fer.core.run",
    "Batch": "fer.training.batch",
    "NetworkSpec": "fer.models.spec",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fer' has no attribute '{name}'")
    with needing_full_install(f"fer.{name}"):
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*_HOMES, "UserError", "__version__"]
