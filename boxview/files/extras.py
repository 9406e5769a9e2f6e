"""Importing the libraries that a plain install lacks, and saying how to add them."""

import os
import re
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from boxview.model.errors import BoxviewError, cause

# For each extra: what needs it, and its packages' oldest versions. "boxview[models]" would be no
# safe thing to type, as an installer may look that name up in a registry, where it is not ours.
EXTRAS = {
    "arrow": ("Arrow and Parquet files", {"pyarrow": "18"}),
    "models": ("Models", {"huggingface_hub": "1.1", "onnxruntime": "1.28"}),
}


def from_extra(extra: str, module: str) -> Any:
    users, oldest = EXTRAS[extra]
    lack = f"{users} need boxview's extra “{extra}”."
    try:
        found = import_module(module)
    except ModuleNotFoundError as error:
        raise BoxviewError(f"{lack} {_advice(oldest)}") from error
    except ImportError as error:
        raise BoxviewError(f"{users} need {module}, which does not load: {cause(error)}") from error
    # A trainer's environment often has these already, where a plain install checks no version.
    if module in oldest and _numbers(found.__version__) < _numbers(oldest[module]):
        raise BoxviewError(
            f"Your {module} {found.__version__} is too old. {lack} {_advice(oldest)}"
        )
    return found


def _numbers(version: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", version)))


def _advice(oldest: dict[str, str]) -> str:
    if getattr(sys, "frozen", False):
        return "This bundle cannot take it, so install boxview with pipx, uv or pip."
    packages = " ".join(f'"{name}>={version}"' for name, version in oldest.items())
    return f"Install it with: {_installer()} {packages}"


def _installer() -> str:
    """Return the command that installs into this environment, which a bare pip may not."""
    if os.path.exists(os.path.join(sys.prefix, "pipx_metadata.json")):
        return f"pipx inject {os.path.basename(sys.prefix)}"
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
