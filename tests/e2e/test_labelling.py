import boxview
from tests.samples import boxes_of, picture


def test_bare_photos_are_labelled_with_keys_for_all_but_the_drawing(launch, tmp_path):
    for name in ("a.jpg", "b.jpg"):
        picture(tmp_path / name)
    user = launch(tmp_path).actual_size()
    user.keys("W")
    user.drag((100, 100), (200, 180))
    assert user.state.drag.edges.tolist() == [[100, 100, 200, 180]]  # shown until it has a name
    user.type("cat")
    user.keys("Return", "W", "Ctrl+E")  # a class chosen after W is for the next box alone
    user.type("dog")
    user.keys("Return")
    user.drag((300, 100), (400, 180))
    user.keys("D", "W", "1")
    user.drag((120, 120), (220, 200))
    user.keys("Ctrl+S", "Return")
    assert boxes_of(boxview.open_dataset(tmp_path)) == {
        "a.jpg": [("cat", (100, 100, 200, 180)), ("dog", (300, 100, 400, 180))],
        "b.jpg": [("cat", (120, 120, 220, 200))],
    }


def test_the_problems_lead_to_the_next_photo_to_label_until_none_is_left(launch, tmp_path):
    for shade, name in enumerate("abcde"):
        picture(tmp_path / f"{name}.jpg", colour=(50 * shade, 0, 0))
    user = launch(tmp_path)
    for name in "abcde":
        (problem,) = user.window.inspector.problems
        assert problem.image == f"{name}.jpg" and "the 5 images" in problem.message
        user.keys("N", "W")
        user.drag((100, 100), (200, 180))
        if name == "a":
            user.type("cat")
            user.keys("Return")
    assert not len(user.window.inspector.problems)
