"""The same work done by other libraries: peers.py PEER TASK FOLDER [OUT]. Prints the result."""

import importlib
import sys
from pathlib import Path

COCO_FILE = "coco/annotations/instances_train.json"


def coco_api(module, source, folder):
    if source == "coco":
        return module.COCO(str(folder / COCO_FILE))
    if source == "voc":
        return module.COCO.from_voc(str(folder / "voc"))
    labels = folder / "yolo/labels/train"
    (labels / "data.yaml").write_bytes((folder / "yolo/data.yaml").read_bytes())  # it looks there
    try:
        return module.COCO.from_yolo(str(labels), str(folder / "yolo/images/train"))
    finally:
        (labels / "data.yaml").unlink()


def yolo_with_supervision(folder):
    from supervision import DetectionDataset

    paths = "images/train", "labels/train", "data.yaml"
    dataset = DetectionDataset.from_yolo(*(str(folder / path) for path in paths))
    return sum(map(len, dataset.annotations.values()))


def work(peer, task, folder, out=None):
    source, _, target = task.replace("eval", "coco").partition("-to-")
    if peer == "supervision":
        return yolo_with_supervision(folder / source)
    module = importlib.import_module("pycocotools.coco" if peer == "pycocotools" else peer)
    dataset = coco_api(module, source, folder)
    if task == "eval":
        results = dataset.loadRes(str(folder / "coco/predictions.json"))
        evaluation = module.COCOeval(dataset, results, "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
        return float(evaluation.stats[0])
    if target:
        Path(out).mkdir()
        dataset.save(f"{out}/instances.json") if target == "coco" else dataset.to_yolo(out)
    return len(dataset.getAnnIds())


if __name__ == "__main__":
    print(work(sys.argv[1], sys.argv[2], Path(sys.argv[3]), *sys.argv[4:]))
