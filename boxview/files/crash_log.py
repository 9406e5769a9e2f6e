"""Where unexpected exceptions are written down."""

import platform
import time
import traceback

from boxview.files.state import state_folder
from boxview.model import limits
from boxview.version import __version__

_MOST_BYTES = 1 * limits.MB


def log_exception(error: BaseException) -> str:
    """Log the traceback and return a short message for the user."""
    path = state_folder() / "errors.log"
    summary = f"Something went wrong inside boxview ({type(error).__name__}: {error})."
    heading = f"{time.strftime('%Y-%m-%d %H:%M:%S')} boxview {__version__} {platform.platform()}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        full = path.exists() and path.stat().st_size > _MOST_BYTES
        with path.open("w" if full else "a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(f"{heading}\n{''.join(traceback.format_exception(error))}\n")
    except OSError:
        return summary
    return f"{summary} The details are in {path}."
