# The PyInstaller recipe for Linux, Windows and macOS. build.py runs it.
import sys
from importlib.util import find_spec
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

sys.path.insert(0, SPECPATH)
import notices
import trimming
from app_icon import draw_icon

from boxview import __version__

work = Path(workpath)
found = Analysis(
    [str(Path(SPECPATH, "launcher.py"))],
    # Commands, views, the API, the extra and pyqtgraph's OpenGL classes are imported by name.
    hiddenimports=[
        *collect_submodules("boxview"),
        *("huggingface_hub", "onnxruntime", "tqdm"),
        *("PySide6.QtOpenGL", "PySide6.QtOpenGLWidgets"),
    ],
    datas=[
        *collect_data_files("boxview", includes=["resources"]),
        *collect_data_files("qtawesome", includes=["fonts/phosphor*"]),
    ],
    excludes=trimming.UNUSED_MODULES,
)
# The icons find their font through this package, which is never imported.
found.datas += [("qtawesome/__init__.py", find_spec("qtawesome").origin, "DATA")]
binaries, data = trimming.trimmed(found.binaries, found.datas)
text = notices.for_files(source for _, source, _ in (*found.pure, *binaries, *data))
(work / notices.NAME).write_text(text, encoding="utf-8")
data.append((notices.NAME, str(work / notices.NAME), "DATA"))

icon = None if sys.platform == "linux" else str(draw_icon(work / "boxview.png", 512))
# A Windows program either has a console or has none, so it takes two.
consoles = {"boxview": sys.platform != "darwin"}
if sys.platform == "win32":
    consoles["boxview-window"] = False
code = PYZ(found.pure)
programs = [
    EXE(code, found.scripts, exclude_binaries=True, name=name, console=console, icon=icon)
    for name, console in consoles.items()
]
folder = COLLECT(*programs, binaries, data, name="boxview")
if sys.platform == "darwin":
    BUNDLE(folder, name="boxview.app", icon=icon, version=__version__)
