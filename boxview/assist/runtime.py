"""Running ONNX graphs, and the arithmetic on pictures that all models share."""

from __future__ import annotations

import gzip
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from boxview.files.extras import from_extra
from boxview.files.state import resource
from boxview.model.arrays import Floats

Tensor = NDArray[Any]

TENSORS = "model.safetensors"  # the file that the graphs in resources refer to
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # mean and deviation of each colour
_PROVIDERS = "CUDA", "MIGraphX", "Dml", "CPU"  # the first that onnxruntime has and can start
_FATAL_ONLY = 4  # onnxruntime would print what it also raises


def extra(module: str) -> Any:
    """Import a module of the extra."""
    # onnxruntime reports to its makers as it loads, before any call could tell it not to.
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    return from_extra("models", module)


class Network:
    """An ONNX graph, ready to run on any thread."""

    def __init__(self, graph: str | bytes, options: Any = None) -> None:
        ort = extra("onnxruntime")
        ort.disable_telemetry_events()
        options = options or ort.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        threads = os.environ.get("OMP_NUM_THREADS", "")  # which onnxruntime itself ignores
        options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
        options.enable_cpu_mem_arena = False  # it would hold on to the most that was ever needed
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        wanted = (f"{name}ExecutionProvider" for name in _PROVIDERS)
        providers = [name for name in wanted if name in ort.get_available_providers()]
        self.session = ort.InferenceSession(graph, options, providers)

    @classmethod
    def published(cls, name: str, folder: Path) -> Network:
        """Join one of boxview's graphs with the weights in a folder."""
        options = extra("onnxruntime").SessionOptions()
        # Given a path, onnxruntime refuses the links that the hub's cache is made of.
        content = np.memmap(folder / TENSORS, mode="r")
        options.add_external_initializers_from_files_in_memory([TENSORS], [content], [len(content)])
        graph = resource("graphs").joinpath(f"{name}.onnx.gz").read_bytes()
        return cls(gzip.decompress(graph), options)

    def run(self, *inputs: Tensor) -> list[Tensor]:
        names = [each.name for each in self.session.get_inputs()]
        outputs: list[Tensor] = self.session.run(None, dict(zip(names, inputs, strict=True)))
        return outputs


def planes(
    picture: Image.Image | Tensor, norm: tuple[tuple[float, ...], ...] = ((0,), (1,))
) -> Tensor:
    """Return a picture as a batch of one: (1, 3, H, W), from 0 to 1 and then standardized."""
    mean, deviation = np.array(norm, dtype=np.float32)
    pixels = (np.asarray(picture, dtype=np.float32) / 255 - mean) / deviation
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None])


def sampled(grid: Tensor, x: Floats, y: Floats) -> Tensor:
    """Interpolate (H, W, ...) where some x and y cross. A cell's centre is at its index + 0.5."""
    for axis, places in enumerate((y, x)):
        last = grid.shape[axis] - 1
        places = (places - 0.5).clip(0, last)
        low = places.astype(np.int64)
        share = (places - low).astype(np.float32).reshape(-1, *[1] * (grid.ndim - axis - 1))
        high = np.minimum(low + 1, last)
        grid = grid.take(low, axis) * (1 - share) + grid.take(high, axis) * share
    return grid


def centres(start: int, stop: int) -> Floats:
    """Return the centres of a run of pixels."""
    return np.arange(start, stop, dtype=np.float64) + 0.5


def sigmoid(logits: Tensor) -> Tensor:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def unit(vectors: Tensor) -> Tensor:
    """Scale vectors to length 1; those of length 0 stay so."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9))
