"""Write the manual's pictures into docs/pictures, by following docs/guide.md in the real window.

It needs boxview installed from this checkout with pip install -e ".[test]".
"""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from PIL import ImageQt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QWidget

from boxview.cli.window import give_up
from boxview.ui import app
from boxview.ui.shell import theme
from tests.ui.driver import User

ROOT = Path(__file__).resolve().parent.parent
PICTURES = ROOT / "docs" / "pictures"
# In the demo's first picture.
BUS, CAR = ((63, 502), (748, 749)), ((942, 720), (1336, 857))


def save(widget: QWidget, name: str) -> None:
    ImageQt.fromqpixmap(widget.grab()).convert("RGB").save(PICTURES / f"{name}.webp", quality=85)
    print(f"Wrote {name}.webp")


def open_demo(user: User) -> None:
    user.window.opener.open_demo()
    user.wait()


def overview(user: User) -> None:
    open_demo(user)
    user.keys(*["Space"] * 7, "Home")
    user.click((400, 620))
    user.keys("Right", "Ctrl+P")
    save(user.window, "window")


def label(user: User) -> None:
    shutil.copytree(
        ROOT / "resources/demo/images/train", "photos", ignore=shutil.ignore_patterns("*.json")
    )
    user.open("photos").keys("W")
    user.drag(*BUS)
    user.type("bus")
    user.keys("Return", "Ctrl+E")
    user.type("car")
    user.keys("Return")
    user.drag(*CAR)
    save(user.window, "label")


def audit(user: User) -> None:
    open_demo(user)
    user.keys("Ctrl+P", "N")
    save(user.window, "problems")
    user.keys("X", "Ctrl+P", "/")
    user.type("class:bus,dog")
    user.keys("Return", "Ctrl+3")
    save(user.window, "crops")


def use_a_model(user: User) -> None:
    open_demo(user)
    user.keys("Ctrl+L", "Return", "S")
    save(user.window, "suspect")


def convert(user: User) -> None:
    open_demo(user)
    user.keys("Ctrl+Shift+E")
    user.find(QComboBox, "Format").setCurrentText("YOLO")
    user.fill("Destination", "~/datasets/streets")
    QTest.qWait(1000)  # the panel plans the export once the typing has paused
    user.wait()
    save(user.dialog(), "export")


def play(scene: Callable[[User], None]) -> None:
    with TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["BOXVIEW_HOME"] = os.path.join(scratch, "state")
        user = User(SimpleNamespace(wait=QTest.qWait))
        theme.apply("dark")
        user.window.resize(1366, 820)
        try:
            scene(user)
        finally:
            user.window.shut_down()
            user.window.hide()


if __name__ == "__main__":
    os.environ["QT_SCALE_FACTOR"] = "1.25"  # to stay sharp on dense screens
    with TemporaryDirectory() as folder, chdir(folder):  # dialogs would shrink to Qt's small screen
        Path("screen.json").write_text(json.dumps({"screens": [{"width": 2400, "height": 1350}]}))
        app.start_qt(give_up, "offscreen:configfile=screen.json")
    PICTURES.mkdir(exist_ok=True)
    for each in (overview, label, audit, use_a_model, convert):
        play(each)
