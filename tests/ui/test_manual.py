"""The manual's keys, menu items and example of a panel are those of the window."""

import re

from boxview.ui.features.all import FEATURES
from tests.manual import PAGES, blocks, code_in, rows, section
from tests.samples import make_yolo

OTHER_SPELLINGS = {"=", "Ctrl++", "Ctrl+-"}  # of + and -


def test_the_manual_has_every_key_and_no_other(launch):
    actions = list(launch().window.action_table)
    real = {key for a in actions for key in (a.family[:1] if a.family else a.keys)}
    cells = [row[0] for row in rows(PAGES["window"] + PAGES["predictions"], "Key", "Keys")]
    listed = {key for cell in cells for key in code_in(cell) or cell.split(", ")}
    assert listed <= real
    prose = " ".join(
        [*(row[-1] for row in rows(PAGES["window"], "Key", "Shape")), PAGES["models"]],
    )
    mentioned = set(re.findall(r"[\w+–]+|[][{}]", prose))
    with_shift = {key for key in real if "Shift" in key and "Arrows" in key}
    assert real - listed - mentioned - with_shift == OTHER_SPELLINGS


def test_the_menu_items_that_the_manual_names_exist(launch):
    actions = launch().window.action_table
    real = {" › ".join([*a.menu.split("/"), a.text.rstrip("…")]) for a in actions}
    real |= {a.menu.replace("/", " › ") for a in actions if "/" in a.menu}
    named = re.findall(r"(?<!› )\b\w+ › .*", "\n".join(PAGES.values()))
    assert named and [text for text in named if not text.startswith(tuple(real))] == []


def test_the_example_of_a_panel_works(launch, tmp_path):
    names = {}
    exec(*blocks(section("extending", "Adding a panel"), "python"), names)
    user = launch(make_yolo(tmp_path), features=(*FEATURES, names["SelectedArea"]))
    user.keys("Tab")
    x1, y1, x2, y2 = user.boxes()[0][1]
    shown = user.window.feature(names["SelectedArea"]).panel.summary.text()
    assert shown == f"{(x2 - x1) * (y2 - y1):,.0f} px²"
