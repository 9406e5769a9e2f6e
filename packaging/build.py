"""Build the desktop packages for this system into dist/: python3 packaging/build.py"""

from __future__ import annotations

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent
_PYINSTALLER = "pyinstaller>=6.16,<7"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=PROJECT / "dist", help="where packages go")
    parser.add_argument("--work", type=Path, default=PROJECT / "build", help="for scratch files")
    arguments = parser.parse_args()
    work, out = arguments.work.resolve() / "boxview-bundle", arguments.out.resolve()
    os.umask(0o022)  # every user must be able to read what is installed
    if Path(sys.prefix).resolve() == work / "venv":
        for package in _build(work, out):
            print(f"Built {package} ({package.stat().st_size / 1e6:.0f} MB).")
    else:
        python = _fresh_environment(work)
        _run(python, __file__, "--work", work.parent, "--out", out)


def _fresh_environment(work: Path) -> Path:
    """PyInstaller bundles whatever it can import, so it gets boxview's dependencies alone."""
    shutil.rmtree(work, ignore_errors=True)
    os.environ.pop("PYTHONPATH", None)
    venv.create(work / "venv", with_pip=True, symlinks=os.name == "posix")
    python = work / "venv" / ("bin/python" if os.name == "posix" else "Scripts/python.exe")
    wanted = f"{PROJECT}[models]", _PYINSTALLER  # pyarrow would add 150 MB for one rare format
    _run(python, "-m", "pip", "install", "--quiet", "--no-compile", *wanted)
    return python


def _build(work: Path, out: Path) -> list[Path]:
    import notices

    from boxview import __version__

    places = ("--distpath", work / "dist", "--workpath", work / "pyinstaller")
    # From there, since the working folder is on the import path and might be the checkout.
    _run(
        sys.executable,
        "-m",
        "PyInstaller",
        "--log-level=WARN",
        *places,
        HERE / "boxview.spec",
        folder=work,
    )
    out.mkdir(parents=True, exist_ok=True)
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    name = f"boxview-{__version__}-{system}-{platform.machine().lower()}"
    bundle = work / "dist/boxview"
    shutil.move(bundle / "_internal" / notices.NAME, bundle)
    _try_out(bundle / "boxview", work)
    if system == "windows":
        return [Path(shutil.make_archive(str(out / name), "zip", bundle.parent, bundle.name))]
    if system == "macos":
        return [_make_tarball(bundle.with_suffix(".app"), "boxview.app", out / f"{name}.tar.gz")]
    import linux

    linux.strip_python(bundle)
    linux.add_desktop_files(bundle)
    tarball = _make_tarball(bundle, name, out / f"{name}.tar.gz")
    if not shutil.which("dpkg-shlibdeps"):
        print("Left out the .deb, which needs Debian or Ubuntu with dpkg-dev.", file=sys.stderr)
        return [tarball]
    return [tarball, linux.make_deb(bundle, work, out)]


def _try_out(program: Path, work: Path) -> None:
    os.environ["BOXVIEW_HOME"] = str(work / "home")
    _run(program, "--demo", "--screenshot", work / "demo.png")


def _make_tarball(folder: Path, name: str, target: Path) -> Path:
    def ownerless(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(target, "w:gz", compresslevel=6) as archive:
        archive.add(folder, name, filter=ownerless)
    return target


def _run(*command: str | Path, folder: Path | None = None) -> None:
    if subprocess.run(command, cwd=folder).returncode:
        raise SystemExit(f"Failed: {' '.join(map(str, command))}")


if __name__ == "__main__":
    main()
