import os

from hypothesis import given
from hypothesis import strategies as st

from boxview.files.paths import folders_of, names_of, stems_of

names = st.text("ab./\1", max_size=5).map(lambda name: name.replace("/", os.sep))


@given(st.lists(names, max_size=6), st.sampled_from(["", "x", "x.jpg"]))
def test_many_paths_split_as_each_one_does(tails, ending):
    paths = [os.path.join(os.sep, "set", "") + tail + ending for tail in tails]
    folders, bases = folders_of(paths), names_of(paths)
    assert list(zip(folders, bases, strict=True)) == [p.rpartition(os.sep)[::2] for p in paths]
    assert stems_of(bases) == [base.rpartition(".")[0] for base in bases]
