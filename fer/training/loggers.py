"""Any Lightning logger, by name, by class path or as an object."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fer.core.errors import UserError, unknown
from fer.core.imports import import_object, is_path
from fer.core.settings import parameters_of

LOGGERS = {
    "csv": "CSVLogger",
    "tensorboard": "TensorBoardLogger",
    "mlflow": "MLFlowLogger",
    "wandb": "WandbLogger",
}


def logger_class(logger: Any) -> Any:
    """Return the class that a name or path stands for. An object comes back as it is."""
    if not isinstance(logger, str):
        return logger
    if logger.lower() in LOGGERS:
        return import_object(f"lightning.pytorch.loggers:{LOGGERS[logger.lower()]}")
    if not is_path(logger):
        raise UserError(*unknown("logger", logger, LOGGERS).args, "or a class path")
    return import_object(logger)


def require_logger(logger: Any) -> None:
    """Refuse, before any training, a logger that is unknown or not installed."""
    logger_class(logger)
    if (
        isinstance(logger, str)
        and logger.lower() in LOGGERS.keys() - {"csv"}
        and not find_spec(logger.lower())
    ):
        raise UserError(
            f"the logger {logger} isn't installed", f"Install it with: pip install {logger.lower()}"
        )


def is_shared(logger: Any) -> bool:
    """Tell whether it is one ready object, which then receives the metrics of all folds."""
    return not isinstance(logger, str | type)


def make_logger(logger: Any, folder: Path, name: str) -> Any:
    """Return a logger for one training. Each kind takes the folder and name in its own words."""
    kind = logger_class(logger)
    if is_shared(kind):
        return kind
    known = {
        **dict.fromkeys(("save_dir", "root_dir"), str(folder)),
        **dict.fromkeys(("name", "run_name"), name),
        **dict.fromkeys(("project", "experiment_name"), "fer"),
        # MLflow no longer writes to plain folders.
        "tracking_uri": os.environ.get(
            "MLFLOW_TRACKING_URI", f"sqlite:///{folder.absolute()}/mlflow.db"
        ),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        made = kind(**{key: known[key] for key in parameters_of(kind) if key in known})
    except ModuleNotFoundError as error:
        raise UserError(f"the logger {logger} isn't installed", str(error)) from None
    except TypeError as error:
        raise UserError(f"can't build the logger {logger}", str(error)) from error
    if not hasattr(made, "log_metrics"):
        raise UserError(f"{logger} is not a Lightning logger: it has no log_metrics")
    return made


def close_logger(logger: Any) -> None:
    logger.finalize("success")
    if type(logger).__name__ == "WandbLogger":  # otherwise the next one joins its run
        logger.experiment.finish()
