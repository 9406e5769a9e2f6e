import hashlib
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from boxview.assist import weights
from boxview.cli.main import main
from boxview.model.errors import BoxviewError, Cancelled
from boxview.model.progress import Progress
from tests.samples import make_yolo, write

CONTENT = b"weights" * 1000
TOY = weights.Weights(
    "Toy", "toys/toy", "a" * 40, 1, ((weights.TENSORS, hashlib.sha256(CONTENT).hexdigest()),)
)


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.send_header("X-Repo-Commit", TOY.revision)
        self.send_header("ETag", '"abc"')
        self.send_header("Content-Length", len(CONTENT))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.content)

    def log_message(self, *words):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stand in for the hub, with an empty cache."""
    constants = pytest.importorskip("huggingface_hub.constants")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.content, server.asked = CONTENT, []
        place = "/{repo_id}/resolve/{revision}/{filename}"
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + place)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(weights, "PUBLISHED", (TOY,))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_a_model_is_downloaded_once(hub):
    steps = []
    assert not weights.is_here(TOY)
    assert hub.asked == []
    folder = weights.fetch(TOY, Progress(lambda *step: steps.append(step)))
    assert (folder / weights.TENSORS).read_bytes() == CONTENT
    assert steps[-1] == ("Downloading Toy", 6, 6)
    hub.asked.clear()
    assert weights.fetch(TOY, Progress()) == folder
    assert hub.asked == []


def test_a_broken_download_is_deleted(hub):
    hub.content = CONTENT[::-1]
    with pytest.raises(BoxviewError, match="was damaged and is deleted; try again"):
        weights.fetch(TOY, Progress())
    hub.content = CONTENT
    assert (weights.fetch(TOY, Progress()) / weights.TENSORS).read_bytes() == CONTENT


def test_a_download_can_be_cancelled(hub):
    progress = Progress(lambda *step: progress.cancel())
    with pytest.raises(Cancelled):
        weights.fetch(TOY, progress)
    assert not weights.is_here(TOY)


def test_offline_gets_one_sentence_after_the_size_and_licence(hub, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert main(["eval", str(make_yolo(tmp_path / "data")), "--model", "owlvit"]) == 2
    *_, offer, failure = capsys.readouterr().err.splitlines()
    assert "613 MB, Apache-2.0 licence" in offer
    assert "Cannot download OWL-ViT base" in failure


@pytest.mark.parametrize("inside", ["", "toy", "toys/toy"])
def test_a_folder_takes_the_place_of_the_hub(hub, tmp_path, inside):
    file = write(tmp_path / "mine" / inside / weights.TENSORS, b"other")
    with pytest.raises(BoxviewError, match="no whole, unchanged copy"):
        weights.choose_folder(tmp_path / "mine")
    file.write_bytes(CONTENT)
    weights.choose_folder(tmp_path / "mine")
    assert weights.fetch(TOY, Progress()) == file.parent
    assert hub.asked == []
    file.write_bytes(b"changed")
    with pytest.raises(BoxviewError, match="has changed"):
        weights.local(TOY)
    assert file.exists()


@pytest.mark.parametrize("model", ["owlvit", "best.onnx"])
def test_without_the_extra(tmp_path, capsys, monkeypatch, model):
    for module in ("onnxruntime", "huggingface_hub"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.chdir(write(tmp_path / "best.onnx", "").parent)
    assert main(["eval", str(make_yolo(tmp_path / "data")), "--model", model]) == 2
    assert capsys.readouterr().err.endswith(' "huggingface_hub>=1.1" "onnxruntime>=1.28"\n')


def test_the_extra_is_not_imported_until_it_is_used(tmp_path):
    code = (
        "import sys; from boxview.cli.main import main; main(['check', sys.argv[1]]);"
        "sys.exit(bool({'onnxruntime', 'huggingface_hub'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code, make_yolo(tmp_path)]).returncode == 0


def test_the_runtime_starts_without_its_telemetry(tmp_path, monkeypatch):
    """With it, the runtime files an id of the device and a queue of events under the home."""
    for name in ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    code = "from boxview.assist.runtime import extra; extra('onnxruntime').SessionOptions()"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert list(tmp_path.iterdir()) == []
