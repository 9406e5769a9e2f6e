"""A save that replaces, creates and removes files, and ways to break it."""

import builtins
import errno
import os
import threading
from contextlib import contextmanager

import boxview
from boxview import Box
from tests.samples import MAKERS, picture, write

CHANGING = ("replace", "link", "unlink", "mkdir", "rmdir", "chmod", "fsync")
READING = ("open", "listdir")


def build(root, name):
    MAKERS[name](root)
    if name == "yolo":
        picture(root / "images" / "test" / "c1.jpg")  # its labels have no folder yet
        write(root / "labels" / "train.cache", "stale")
        (root / "labels" / "val" / "b1.txt").chmod(0o640)
    return root


def edited(root):
    """Return the dataset with edits to all of its files."""
    return edit_all_files(boxview.open_dataset(root))


def edit_all_files(document):
    document.rename_class("car", "person")
    for image in document.images:
        document.add(image, Box(5, 6, 50, 60), "tram")
    return document


def image_named(document, name):
    return next(image for image in document.images if image.name == name)


def first_box(document, name="a1.jpg"):
    return image_named(document, name).annotations[0]


class Saboteur:
    """Counts the I/O calls, and runs strike in place of the chosen ones."""

    def __init__(self, chosen, strike, calls=CHANGING + READING):
        self.chosen, self.strike, self.calls = chosen, strike, calls
        self.log = []
        self._lock = threading.Lock()

    @contextmanager
    def at_work(self):
        originals = [(os, name, getattr(os, name)) for name in self.calls]
        originals.append((builtins, "open", builtins.open))
        for module, name, function in originals:
            setattr(module, name, self._wrapped(name, function))
        try:
            yield self
        finally:
            for module, name, function in originals:
                setattr(module, name, function)

    def step(self, name, *arguments):
        with self._lock:
            self.log.append((name, *arguments))
            due = self.chosen(len(self.log) - 1)
        if due:
            self.strike()

    def _wrapped(self, name, function):
        def call(*arguments, **options):
            if str(arguments[0]).endswith((".lock", ".py", ".pyc")):
                return function(*arguments, **options)
            self.step(name, *arguments)
            result = function(*arguments, **options)
            return _HalfWriter(result, self) if arguments[1:2] == ("wb",) else result

        return call


class _HalfWriter:
    """A file whose writing can fail in the middle."""

    def __init__(self, file, saboteur):
        self._file, self._saboteur = file, saboteur

    def writelines(self, blocks):
        data = b"".join(blocks)
        self._file.write(data[: len(data) // 2])
        self._file.flush()
        self._saboteur.step("write", self._file.name)
        self._file.write(data[len(data) // 2 :])

    def __getattr__(self, name):
        return getattr(self._file, name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._file.close()


def disk_full():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
