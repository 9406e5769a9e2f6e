import queue
import subprocess
import sys
import threading

import pytest

import boxview
from boxview.files import workers
from boxview.files.workers import run_tasks
from boxview.formats import image_table
from tests.samples import MAKERS, boxes_of, write


def test_results_come_in_order_and_errors_reach_the_caller():
    assert list(run_tasks(int, [str(n) for n in range(20)])) == list(range(20))
    with pytest.raises(ValueError, match="oops"):
        list(run_tasks(int, ["1", "2", "oops", "4", "5"]))


@pytest.mark.parametrize("name", MAKERS)
def test_helpers_read_what_one_process_reads(name, tmp_path, monkeypatch):
    root = MAKERS[name](tmp_path)
    alone = boxview.open_dataset(root)
    monkeypatch.setattr(image_table, "FILES_PER_TASK", 1)
    assert boxes_of(boxview.open_dataset(root)) == boxes_of(alone)


def test_a_script_needs_no_main_guard_and_the_working_folder_is_not_imported(tmp_path):
    write(tmp_path / "data/pickle.py", "open('ran', 'w')")
    script = write(
        tmp_path / "script.py",
        "from boxview.files.workers import run_tasks\nprint(sum(run_tasks(abs, range(9))))",
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path / "data", capture_output=True)
    assert done.stdout.split() == [b"36"]
    assert not (tmp_path / "data/ran").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps a working folder")
def test_helpers_work_from_a_deleted_folder(tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    assert sum(run_tasks(abs, range(9))) == 36


def test_helpers_started_early_are_used_and_none_is_left(monkeypatch):
    monkeypatch.setattr(workers, "_usable_cores", lambda: 7)
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1]
    )
    with workers.early_start("json") as start:
        start()
        start()
        assert list(run_tasks(abs, [-1, -2, -3, -4])) == [1, 2, 3, 4]
    assert [process.poll() is None for process in started] == [False] * 6


def test_tasks_started_later_go_first(monkeypatch):
    monkeypatch.setattr(workers, "_usable_cores", lambda: 2)
    begun, free, order = threading.Event(), threading.Event(), queue.SimpleQueue()

    def call(_worker, _function, task):
        begun.set()
        free.wait(60)
        order.put(task)

    monkeypatch.setattr(workers._Worker, "call", call)
    with workers.Helpers() as helpers:
        helpers.start(str, "abcd")
        begun.wait(60)
        helpers.start(str, "WXYZ")
        free.set()
        assert "".join(order.get(timeout=60) for _ in range(8)) == "aWXYZbcd"
