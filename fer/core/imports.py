"""Users' own classes and functions, named by a dotted path."""

import os
import sys
from pkgutil import resolve_name
from typing import Any

from fer.core.errors import UserError


def is_path(name: str) -> bool:
    """Tell a dotted path from the name of something built in."""
    return "." in name or ":" in name


def import_object(path: str) -> Any:
    """Return what `package.module.Name` or `package.module:Name` names."""
    # `python script.py` finds modules in the working folder, and users expect that of `fer` too.
    if (here := os.getcwd()) not in sys.path:  # noqa: PTH109
        sys.path.append(here)
    try:
        return resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"can't import '{path}': {error}",
            "Give a path such as my_package.my_module.MyClass, which is installed, or lies in the "
            "working folder or beside the YAML file.",
        ) from None
