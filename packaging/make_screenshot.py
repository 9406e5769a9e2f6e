"""Write docs/screenshot.png: the window on the demo, with a box selected."""

from pathlib import Path

import numpy as np

from boxview.cli.display import give_up
from boxview.model import geometry
from boxview.ui import app, theme
from boxview.ui.window import MainWindow

TARGET = Path(__file__).resolve().parent.parent / "docs" / "screenshot.png"


def arrange(window: MainWindow) -> None:
    theme.apply("dark")
    state = window.state
    state.go_to(int(np.argmax(state.data.boxes_per_image()[:20])))
    rows = state.rows_here()
    state.select([rows[np.argmax(geometry.areas(state.data.boxes.edges[rows]))]])


if __name__ == "__main__":
    app.start_qt(give_up, "offscreen")
    app.take_screenshot(str(TARGET), lambda window: window.opener.open_demo(), arrange)
    print(f"Wrote {TARGET}")
