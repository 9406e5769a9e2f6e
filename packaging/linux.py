"""Wrapping the bundle for Linux: the desktop's files, and the .deb."""

from __future__ import annotations

import os
import shutil
import subprocess
from importlib.metadata import metadata
from pathlib import Path

import notices
from app_icon import SVG, draw_icon

_COMPLETIONS = {
    "bash": "bash-completion/completions/boxview",
    "zsh": "zsh/vendor-completions/_boxview",
    "fish": "fish/vendor_completions.d/boxview.fish",
}
_ICON_SIZES = (32, 48, 64, 128, 256)
_OPTIONAL = "libqgtk3.so"  # Qt does without it where there is no GTK
_CONTROL = """\
Package: boxview
Version: {version}
Architecture: {architecture}
Maintainer: {maintainer}
Installed-Size: {kilobytes}
Depends: {libraries}, fonts-dejavu-core | fonts-liberation | fonts-noto-core
Recommends: ca-certificates
Suggests: fonts-inter, fonts-noto-cjk
Section: graphics
Priority: optional
Description: viewer and editor for object-detection datasets
 boxview opens YOLO, VOC, COCO and other datasets where they lie, shows what
 is wrong with them, and saves each fix into the same files. It also converts,
 checks and scores them from the command line.
 .
 This package brings its own Python, Qt and ONNX Runtime.
"""


def strip_python(bundle: Path) -> None:
    """A Python built from source keeps its debugging symbols. Wheels are left as they came."""
    files = [*bundle.rglob("libpython*"), *bundle.rglob("lib-dynload/*.so")]
    subprocess.run(["strip", "--strip-unneeded", *files], check=True)


def add_desktop_files(bundle: Path) -> None:
    """Fill a share folder, laid out like /usr/share."""
    share = bundle / "share"
    icons = share / "icons/hicolor"
    _write(
        share / "applications/boxview.desktop",
        Path(__file__).with_name("boxview.desktop").read_text(),
    )
    _write(icons / "scalable/apps/boxview.svg", SVG.read_text())
    for size in _ICON_SIZES:
        draw_icon(icons / f"{size}x{size}/apps/boxview.png", size)
    for shell, place in _COMPLETIONS.items():
        _write(share / place, _output(bundle / "boxview", "completion", shell) + "\n")


def make_deb(bundle: Path, work: Path, out: Path) -> Path:
    root = work / "debian/boxview"
    home, share = root / "opt/boxview", root / "usr/share"
    shutil.copytree(bundle, home, symlinks=True, copy_function=os.link)
    (root / "usr/bin").mkdir(parents=True)
    (root / "usr/bin/boxview").symlink_to("/opt/boxview/boxview")
    (home / "share").rename(share)
    _write(share / "doc/boxview/copyright", (home / notices.NAME).read_text(encoding="utf-8"))
    files = sorted(file for file in root.rglob("*") if file.is_file() and not file.is_symlink())
    for file in files:
        file.chmod(0o755 if file == home / "boxview" else 0o644)
    sums = _output("md5sum", *(file.relative_to(root) for file in files), folder=root)
    _write(root / "DEBIAN/md5sums", sums + "\n")
    project, architecture = metadata("boxview"), _output("dpkg", "--print-architecture")
    name = os.environ.get("DEBFULLNAME", project["Author"])
    control = _CONTROL.format(
        version=project["Version"],
        architecture=architecture,
        maintainer=f"{name} <{os.environ.get('DEBEMAIL', 'nobody@boxview.invalid')}>",
        kilobytes=sum(file.stat().st_size for file in files) // 1024,
        libraries=_system_packages(files, work),
    )
    _write(root / "DEBIAN/control", control)
    deb = out / f"boxview_{project['Version']}_{architecture}.deb"
    _output("dpkg-deb", "--root-owner-group", "-Zxz", "-z2", "--build", root, deb)
    return deb


def _system_packages(files: list[Path], work: Path) -> str:
    """Name the packages of the libraries that the bundle loads but does not hold."""
    programs = [file for file in files if file.name != _OPTIONAL and _is_elf(file)]
    private = sorted({f"-l{file.parent}" for file in programs})
    _write(work / "debian/control", "Source: boxview\n\nPackage: boxview\nArchitecture: any\n")
    command = ("dpkg-shlibdeps", "-O", "--warnings=0", *private, *programs)
    return _output(*command, folder=work).removeprefix("shlibs:Depends=")


def _is_elf(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(4) == b"\x7fELF"


def _output(*command: str | Path, folder: Path | None = None) -> str:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"{command[0]} failed:\n{result.stderr}")
    return result.stdout.strip()


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
