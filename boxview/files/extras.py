"""Importing the libraries that a plain install lacks, and saying how to add them."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from boxview.model.errors import BoxviewError, cause

# For each extra: what needs it, and its packages. "boxview[models]" would be no safe thing to
# type, as an installer may look that name up in a registry, where it is not ours.
EXTRAS = {
    "arrow": ("Arrow and Parquet files", ["pyarrow>=18"]),
    "models": ("Models", ["huggingface_hub>=1.1", "onnxruntime>=1.20"]),
}


def from_extra(extra: str, module: str) -> Any:
    users, packages = EXTRAS[extra]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        command = " ".join([_installer(), *(f'"{package}"' for package in packages)])
        raise BoxviewError(
            f"{users} need boxview's extra “{extra}”. Install it with: {command}"
        ) from error
    except ImportError as error:
        raise BoxviewError(f"{users} need {module}, which does not load: {cause(error)}") from error


def _installer() -> str:
    """Return the command that installs into this environment, which a bare pip may not."""
    if os.path.exists(os.path.join(sys.prefix, "pipx_metadata.json")):
        return f"pipx inject {os.path.basename(sys.prefix)}"
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
