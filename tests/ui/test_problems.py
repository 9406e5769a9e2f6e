from PIL import Image
from PySide6.QtWidgets import QToolButton

from boxview.ui.features.importing.preview import ImportPreview
from boxview.ui.features.problems import ProblemList
from tests.samples import make_voc, make_yolo, picture, tree, write

FAULTY = [
    ("train", "a.jpg", [(0, (500, 100, 800, 200)), (0, (10, 10, 90, 90)), (1, (10, 10, 90, 90))]),
    ("train", "b.jpg", [(1, (100, 300, 200, 680)), (2, (700, 10, 800, 90))]),
    ("val", "c.jpg", [(2, (300, 300, 302, 302))]),
]


def line_with(user, text):
    return next(i for i, line in enumerate(user.listed("Problems")) if text in line)


def count(user):
    return user.find(QToolButton, "Problems").text().strip()


def test_keys_lead_through_the_problems_and_mend_each(launch, tmp_path):
    before = tree(make_yolo(tmp_path, FAULTY))
    user = launch(tmp_path)
    assert count(user) == "5 problems"
    user.keys("N", "N")
    assert (user.image_name(), user.selected()) == ("b.jpg", [0])
    user.keys("Shift+N", "X")
    assert user.boxes()[0] == ("car", (500, 100, 640, 200))
    user.keys("N", "X", "N", "X", "N", "Shift+X")
    assert [name for name, _ in user.boxes()] == ["car", "bus"]
    user.keys("N")
    assert user.image_name() == "c.jpg" and user.canvas.view.scale > 3
    user.keys("X")
    assert count(user) == "No problems"
    user.keys("Ctrl+S", *["Ctrl+Z"] * 5, "Ctrl+S")
    assert count(user) == "5 problems" and tree(tmp_path) == before


def test_a_heading_fixes_all_that_the_filter_keeps_in_one_step(launch, tmp_path):
    user = launch(make_yolo(tmp_path, FAULTY))
    assert user.listed("Problems")[0].endswith("3 errors Clip all possible (2)")
    user.pick("Problems", 0, x=-30)
    assert count(user) == "3 problems"
    user.keys("Ctrl+Z")
    user.fill("Filter", "name:b.jpg")
    user.keys("Return")
    user.pick("Problems", 0, x=-30)
    assert count(user) == "4 problems" and len(user.listed("Problems")) == 2


def test_a_leaked_picture_is_found_in_the_background_and_compared(launch, tmp_path):
    make_yolo(tmp_path)
    fractal = Image.effect_mandelbrot((640, 480), (-2, -1, 1, 1), 30).convert("RGB")
    fractal.save(tmp_path / "images/train/a1.jpg")
    fractal.resize((320, 240)).save(tmp_path / "images/val/b1.jpg")
    user = launch(tmp_path)
    user.keys("N", "X")
    shown = user.find(ImportPreview, "Preview").samples
    assert [(each.name, len(each.outlines)) for each in shown] == [("b1.jpg", 3), ("a1.jpg", 2)]


def test_rows_that_trainers_refuse_are_listed_until_mended(launch, tmp_path):
    rows = "0 0.1 0.1 0.3 0.1 0.3 0.3 0.2 0.4 0.1 0.3\n1 0.7 0.7 0.2 0.2\n"
    write(make_yolo(tmp_path) / "labels/train/a1.txt", rows)
    user = launch(tmp_path)
    user.pick("Problems", line_with(user, "mixes box rows"))
    user.keys("Esc", "Shift+Tab", "Del", "Ctrl+S")
    assert count(user) == "No problems"


def test_one_key_moves_and_tidies_files_and_unsaved_edits_stay(launch, tmp_path):
    sound = tree(make_yolo(tmp_path))
    (tmp_path / "labels/train/a2.txt").rename(tmp_path / "labels/train/a2.jpg.txt")
    write(tmp_path / "labels/val/b1.txt", sound["labels/val/b1.txt"].replace(b" ", b","))
    user = launch(tmp_path)
    user.keys("Tab", "Del")
    assert count(user) == "2 problems"
    user.keys("N", "X")
    user.keys("N", "X")
    assert count(user) == "No problems" and tree(tmp_path) == sound
    assert user.state.document.storage.change_count == 1


def test_one_key_takes_the_size_of_the_image(launch, tmp_path):
    picture(make_voc(tmp_path) / "JPEGImages/a1.jpg", size=(800, 600))
    user = launch(tmp_path)
    user.keys("N", "X")
    assert count(user) == "No problems"
    assert "Repaired a1.xml" in user.notices()
    assert "<width>800</width>" in (tmp_path / "Annotations/a1.xml").read_text()


def test_a_problem_that_its_row_cuts_short_is_spelt_out(launch, tmp_path):
    root = make_yolo(tmp_path)
    write(
        root / "data.yaml", f"train: images/train\nval: images/val\nnames: [{'long ' * 24}a, b, c]"
    )
    write(root / "labels/train/a1.txt", "0 0.99 0.5 0.2 0.2\n")
    user = launch(root)
    user.keys("/")
    user.type("problem:out-of-bounds")
    user.keys("Return", "N")
    in_full = user.window.feature(ProblemList).panel.in_full
    assert in_full.isVisible() and "leaves the image by 58 px" in in_full.text()
