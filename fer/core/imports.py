"""Users' own classes and functions, named by a dotted path."""

import re
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from fer.core.errors import UserError

_CODE_FOLDERS: list[Path] = []


def is_path(name: str) -> bool:
    """Tell a dotted path from the name of something built in."""
    return "." in name or ":" in name


def add_code_folder(folder: Path) -> None:
    """Let class paths name the modules in this folder."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
        _CODE_FOLDERS.append(folder)


def code_folders_of(text: str) -> list[Path]:
    """Return those of the added folders that hold a module which a class path in `text` names."""
    modules = set(re.findall(r"(?<![\w./\\])([^\W\d]\w*)[.:][^\W\d]", text))
    files = [name for module in modules for name in (module, f"{module}.py")]
    return [one for one in _CODE_FOLDERS if any((one / name).exists() for name in files)]


def import_object(path: str) -> Any:
    """Return what `package.module.Name` or `package.module:Name` names."""
    # `python script.py` finds modules in the working folder, and users expect that of `fer` too.
    add_code_folder(Path.cwd())
    try:
        return resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"can't import '{path}': {error}",
            "Give a path such as my_package.my_module.MyClass, which is installed, or lies in the "
            "working folder or beside the YAML file.",
        ) from None
