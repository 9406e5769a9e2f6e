"""What all commands share: help, slips, completion, pipes, progress and Ctrl+C."""

import io
import os
import shlex
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import click
import pytest

import boxview
from boxview.cli import terminal, window
from boxview.cli.main import boxview as group
from boxview.cli.main import main
from boxview.document.export.destination import Destination
from boxview.model.progress import Progress
from tests.samples import make_yolo, tree, write

COMMANDS = group.list_commands(click.Context(group))
only_posix = pytest.mark.skipif(os.name != "posix", reason="about signals and shells")


def run(capsys, *arguments):
    return main(arguments), *capsys.readouterr()


def launched(arguments, preparation="", **streams):
    code = f"{textwrap.dedent(preparation)}\nfrom boxview.cli.launch import run\nrun()"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, text=True, timeout=60, **streams)


def test_the_version_loads_no_library():
    report = "import atexit, sys; atexit.register(lambda: print('numpy' in sys.modules))"
    assert launched(["--version"], report).stdout == f"boxview {boxview.__version__}\nFalse\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_that_use_real_flags(capsys, name):
    status, out, _ = run(capsys, "help", name)
    flags, _, examples = out.partition("Examples:")
    assert status == 0
    assert examples.count("boxview") >= 2
    assert {word for word in shlex.split(examples) if word.startswith("--")} <= set(flags.split())


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("inof x", "Did you mean info?"),
        ("Convert a b --to coco", "Did you mean convert?"),
        ("wibble x", "The commands are info, convert"),
        ("--format coco info x", "Put the command first"),
    ],
)
def test_a_mistaken_command_gets_advice(capsys, arguments, advice):
    status, out, err = run(capsys, *arguments.split())
    assert (status, out) == (2, "")
    assert advice in err


def test_a_folder_named_nearly_like_a_command_goes_to_the_window(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "inof").mkdir()
    assert "either PATH or --demo" in run(capsys, "inof", "--split", "eval", "--demo")[2]


@only_posix
@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("con", "paths convert"),
        ("data/", "paths "),
        ("--dem", "--demo"),
        ("cones --scr", "--screenshot"),
        ("convert a b --to yo", "yolo"),
        ("convert a b --seed ", ""),
        ("info con", "paths "),
        ("info x --images ", "paths "),
        ("completion z", "zsh"),
    ],
)
def test_bash_completes(capsys, line, offers):
    words = ["boxview", *line.split(" ")]
    script = f"""{run(capsys, "completion", "bash")[1]}
        compopt() {{ [[ $2 == default ]] && echo -n "paths "; }}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _boxview_completion {shlex.quote(str(Path(sys.executable).with_name("boxview")))}
        echo "${{COMPREPLY[*]}}"
    """
    result = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == (f"{offers}\n", "")


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_ask_boxview_and_get_its_answer(capsys, monkeypatch, shell):
    assert f"_BOXVIEW_COMPLETE={shell}_complete" in run(capsys, "completion", shell)[1]
    monkeypatch.setenv("_BOXVIEW_COMPLETE", f"{shell}_complete")
    monkeypatch.setenv("COMP_WORDS", "boxview info --voc-origin sh")
    monkeypatch.setenv("COMP_CWORD", "3" if shell == "zsh" else "sh")
    assert "shifted" in run(capsys)[1]


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(monkeypatch, on_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: on_terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", 0)
    with terminal.progress_bar() as progress:
        progress.report("Reading [red]", 1, 2)
    assert ("Reading [red]" in screen.getvalue()) == bool(screen.getvalue()) == on_terminal


@only_posix
def test_a_closed_pipe_is_silent(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    result = launched(["check", make_yolo(tmp_path)], stdout=writing)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, "")


@only_posix
def test_ctrl_c_while_libraries_load_is_silent():
    press = """
        import signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def press(event, details):
            if event == "import" and details[0] == "numpy":
                signal.raise_signal(signal.SIGINT)
        sys.addaudithook(press)
    """
    result = launched(["info", "x"], press)
    assert (result.returncode, result.stderr) == (-signal.SIGINT, "")


@only_posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_pressing_on_and_on_leaves_no_half_written_export(tmp_path, name):
    press = f"""
        import signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def press(event, details):
            if event in ("shutil.copyfile", "shutil.rmtree"):
                signal.raise_signal(signal.{name})
        sys.addaudithook(press)
    """
    result = launched(["convert", make_yolo(tmp_path / "in"), tmp_path / "out", "--to=voc"], press)
    assert result.returncode == -getattr(signal, name)
    assert result.stderr.endswith("Interrupted.\n")
    assert os.listdir(tmp_path) == ["in"]


@pytest.mark.parametrize("renames", [1, 2, 3, 4])
def test_ctrl_c_just_after_any_move_brings_the_old_export_back(tmp_path, monkeypatch, renames):
    for name in "ab":
        write(tmp_path / name, "old")
    before, rename, done = tree(tmp_path), os.replace, []

    def interrupted(source, target):
        done.append(rename(source, target))
        if len(done) == renames:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    contents = dict.fromkeys("ab", lambda: [b"new"])
    with pytest.raises(KeyboardInterrupt):
        Destination(str(tmp_path), ["a", "b"], nested=False).write(contents, Progress())
    assert tree(tmp_path) == before


def test_a_frozen_bundle_serves_as_its_own_helper():
    task = """
        import io, pickle, sys
        sys.frozen = True
        sys.stdin = io.TextIOWrapper(io.BytesIO(pickle.dumps((str.upper, "answered"))))
    """
    assert "ANSWERED" in launched(["--serve-as-worker"], task, errors="replace").stdout


def test_the_manual_lists_every_system_library():
    page = (Path(__file__).parents[2] / "docs/installing.md").read_text(encoding="utf-8")
    packages = {**window._ALWAYS_NEEDED, **window._NEEDED_FOR_X11}.values()
    assert set(packages) <= set(page.split())
