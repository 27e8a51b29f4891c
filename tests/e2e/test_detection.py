"""COCO's files, and average precision against pycocotools."""

import copy
import json

import h5py
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from pytorch import multitask_case
from ranks import mpirun, needs_mpi
from runs import checkpoints, crc32c

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

GRID, MASK, ANCHOR, IMAGES = 6, 8, 2.5, 10
# The body's vectors are a parameter, so a test can make the detector give any outputs that it likes.
TABLE = f"""
define {{ name = "lookup", kind = "layer", doc = "Ignores the images.",
  parameters = {{ {{ "width", "integer", required = true, doc = "Of a cell's vector." }} }},
  apply = function(self, x)
    local axes = {{ {{ "batch", {IMAGES} }}, {{ "length", {GRID * GRID} }}, {{ "features", self.width }} }}
    return ops.slice(ops.parameter("table", axes, {{ normal = 1 }}), {{ axis = 1, to = x:axis(1)[2] }})
  end }}
"""
CONFIG = f"""
ANNOTATIONS, FOLDER, BATCH = "truth.json", "images", {IMAGES}
require "lookup"
local data = coco {{ annotations = ANNOTATIONS, images = FOLDER, size = {{ {4 * GRID}, {4 * GRID} }} }}
  | cell_targets {{ size = {{ {GRID}, {GRID} }}, mask_size = {MASK} }}
train.data, train.eval_data = data | batch {{ size = {IMAGES} }}, data | batch {{ size = BATCH }}
train.model = detector {{ body = patch_embedding {{ size = 4, overlap = 4, width = 32 }} }}
train.steps, train.threads, train.optimizer = 1, 1, adamw {{ lr = 0.02 }}
"""


def make_truth(folder):
    """Polygons that cross themselves, each other and the border; both kinds of run lengths; crowds; an empty image."""
    random = np.random.RandomState(0)
    (folder / "images").mkdir()
    images, annotations = [], []
    for i in random.permutation(IMAGES).tolist():
        height, width = random.randint(30, 60, 2).tolist()
        Image.fromarray(random.randint(256, size=(height, width, 3), dtype=np.uint8)).save(folder / f"images/{i}.png")
        images.append({"id": 7 * i, "file_name": f"{i}.png", "height": height, "width": width})
        for n in range(i):
            centre = random.rand(2) * (width, height)
            mask = [(centre + random.uniform(-14, 14, (7, 2))).round(2).ravel().tolist() for _ in range(1 + n % 3)]
            packed = rle.merge(rle.frPyObjects(mask, height, width))
            if n % 4 == 1:
                mask = packed | {"counts": packed["counts"].decode()}
            if n % 4 == 3:
                mask = multitask_case.run_lengths(rle.decode(packed))
            where = {"id": len(annotations) + 1, "image_id": 7 * i, "category_id": int(random.choice([3, 5, 90]))}
            shape = {"segmentation": mask, "bbox": rle.toBbox(packed).tolist(), "area": int(rle.area(packed))}
            annotations.append(where | shape | {"iscrowd": int(n % 4 == 3)})
    categories = [{"id": id, "name": f"kind {id}"} for id in (90, 3, 4, 5)]
    (folder / "truth.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return folder / "truth.json", folder / "images"


@pytest.fixture
def made(gimlet):
    gimlet.write("lookup.lua", TABLE)
    gimlet.write("detect.lua", CONFIG)
    return make_truth(gimlet.folder)


@pytest.fixture(params=["made", "coco-tiny"])
def truth(request, gimlet, made, sample_data):
    """pycocotools' view of the data, with the overrides that choose it."""
    file, folder = made
    if request.param != "made":
        file, folder = sample_data("coco-tiny/instances_train2017.json"), sample_data("coco-tiny/train2017")
    coco = COCO(file)
    coco.dataset.setdefault("info", {})
    return coco, folder, [f"ANNOTATIONS={file}", f"FOLDER={folder}"]


def paste(grid, box, image):
    def weights(pixels, start, length):
        within = ((np.arange(pixels) + 0.5) / pixels - start) / length
        place = np.clip(within * MASK - 0.5, 0, MASK - 1)
        return np.maximum(1 - abs(place[:, None] - np.arange(MASK)), 0) * ((within >= 0) & (within < 1))[:, None]

    return weights(image["height"], box[1], box[3]) @ np.array(grid) @ weights(image["width"], box[0], box[2]).T > 0.5


def reference(coco, found):
    """From the objects of each image, in the form that `infer` prints."""
    boxes, masks = [], []
    for id, objects in zip(sorted(coco.imgs), found, strict=True):
        image = coco.imgs[id]
        for o in objects:
            result = {"image_id": id, "category_id": sorted(coco.cats)[o["class"]], "score": o["score"]}
            boxes.append(result | {"bbox": (np.array(o["box"]) * ([image["width"], image["height"]] * 2)).tolist()})
            masks.append(result | {"segmentation": rle.encode(np.asfortranarray(paste(o["mask"], o["box"], image)))})
    values = {}
    for name, kind, results in (("box", "bbox", boxes), ("mask", "segm", masks)):
        judge = COCOeval(coco, coco.loadRes(results), kind)
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
        values[f"{name}_ap"], values[f"{name}_ap50"] = judge.stats[:2]
    return values


def perturb(coco, random):
    """Outputs that see each object, and parts of each crowd, from two cells and none too well; the rest is noise."""
    classes = random.normal(0, 1.5, (IMAGES, GRID * GRID, len(coco.cats) + 1))
    classes[..., -1] += 2 + np.log(len(coco.cats))
    boxes, masks = random.normal(0, 3, (*classes.shape[:2], 4)), random.normal(1, 2, (*classes.shape[:2], MASK**2))
    for i, id in enumerate(sorted(coco.imgs)):
        size = np.array([coco.imgs[id]["height"], coco.imgs[id]["width"]])
        for annotation, cell in zip(coco.imgToAnns[id] * 2, random.permutation(GRID * GRID), strict=False):
            left, top, width, height = annotation["bbox"]
            extent = np.maximum([height, width], 1) * random.uniform(0.85, 1.15, 2) / (1 + 2 * annotation["iscrowd"])
            centre = np.array([top + height / 2, left + width / 2]) + extent * random.normal(0, 0.17, 2)
            classes[i, cell, sorted(coco.cats).index(annotation["category_id"])] += 3.5 + np.log(len(coco.cats)) / 2
            boxes[i, cell, :2] = 10 * (centre / size * GRID - divmod(cell, GRID) - 0.5) / ANCHOR
            boxes[i, cell, 2:] = 5 * np.log(extent / size * GRID / ANCHOR)
            places = np.clip(centre + extent * ((np.arange(MASK)[:, None] + 0.5) / MASK - 0.5), 0, size - 1).astype(int)
            masks[i, cell] += 8 * coco.annToMask(annotation)[np.ix_(*places.T)].ravel().astype(int) - 4
    return [part.astype(np.float32) for part in (classes, boxes, masks)]


def decode(classes, boxes, masks):
    chances = np.exp(classes.astype(float))
    chances = (chances / chances.sum(1, keepdims=True))[:, :-1]
    centres = np.stack(divmod(np.arange(GRID * GRID), GRID), 1) + 0.5 + ANCHOR * boxes[:, :2].astype(float) / 10
    half = ANCHOR * np.exp(boxes[:, 2:].astype(float) / 5) / 2
    low, high = (np.clip(corner / GRID, 0, 1)[:, ::-1] for corner in (centres - half, centres + half))
    kept = []
    for cell, label in sorted(np.argwhere(chances > 0.05).tolist(), key=lambda pair: -chances[tuple(pair)]):
        box, rivals = [*low[cell], *(high - low)[cell]], [o["box"] for o in kept if o["class"] == label]
        if box[2] * box[3] > 0 and not (
            rivals and rle.iou(np.array([box]), np.array(rivals), [0] * len(rivals)).max() > 0.5
        ):
            mask = 1 / (1 + np.exp(-masks[cell].reshape(MASK, MASK)))
            kept.append({"class": label, "score": chances[cell, label], "box": box, "mask": mask})
    return kept[:100]


def overwrite(checkpoint, params):
    with h5py.File(checkpoint, "r+") as file:
        for name, values in params.items():
            array = file[f"params/{name}"]
            array[...] = values
            array.attrs.modify("crc32c", crc32c(array[...].tobytes()))


def test_perturbed_truth_scores_as_in_pycocotools(gimlet, truth):
    coco, _, data = truth
    parts = perturb(coco, np.random.RandomState(1))
    table = np.concatenate(parts, -1)
    gimlet("train", "detect.lua", *data, f"train.model.body=lookup{{width={table.shape[-1]}}}", "-o", "run")
    picks = np.split(np.eye(table.shape[-1]), np.cumsum([part.shape[-1] for part in parts[:2]]), 1)
    params = {"body/table": table}
    for head, pick in zip(("classes", "boxes", "masks"), picks, strict=True):
        params |= {f"head/{head}/weight": pick, f"head/{head}/bias": 0}
    overwrite(checkpoints(gimlet.folder / "run")[-1], params)

    found = [decode(*outputs) for outputs in zip(*parts, strict=True)]
    expected, got = reference(coco, found), gimlet.json("eval", "run")["eval"]
    assert all(0.1 < value < 0.9 for value in expected.values()), expected
    assert {name: got[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    coco.dataset["annotations"] = [a for a in coco.dataset["annotations"] if not a["iscrowd"]]
    coco.createIndex()
    assert reference(coco, found)["box_ap50"] < expected["box_ap50"], "no crowd has excused a detection"


def test_a_trained_detector_scores_as_in_pycocotools(gimlet, truth):
    coco, folder, data = truth
    got = gimlet.json("train", "detect.lua", *data, "train.steps=400", "adamw.lr=0.005", "BATCH=3", "-o", "run")["eval"]
    paths = "".join(f"{folder}/{coco.imgs[id]['file_name']}\n" for id in sorted(coco.imgs))
    found = [json.loads(line)["objects"] for line in gimlet("infer", "run", "--json", input=paths).stdout.splitlines()]
    assert all(o["name"] == coco.cats[sorted(coco.cats)[o["class"]]]["name"] for objects in found for o in objects)
    expected = reference(coco, found)
    assert all(0.02 < value < 1 for value in expected.values()), expected
    assert {name: got[name] for name in expected} == pytest.approx(expected, abs=1e-9)


@needs_mpi
@pytest.mark.parametrize(("ranks", "layout"), [(3, ["BATCH=4"]), (4, ["BATCH=3", "mesh.model=2"])])
def test_ranks_give_the_same_precision(gimlet, made, ranks, layout):
    expected = gimlet.json("train", "detect.lua", "train.steps=30", "-o", "run")["eval"]
    assert 0 < expected["mask_ap"] < expected["box_ap50"]
    assert json.loads(mpirun(gimlet, ranks, "eval", "run", *layout, "--json").stdout)["eval"] == pytest.approx(
        expected, abs=1e-5
    )


def test_faulty_annotations_are_named(gimlet, made):
    good = json.loads(made[0].read_text())
    image = next(image for image in good["images"] if image["id"] == good["annotations"][0]["image_id"])
    size = [image["height"], image["width"]]
    for key, value, words in [
        ("category_id", 6, "its category_id is 6, which the file does not list"),
        ("image_id", "7", '"image_id" is not a whole number'),
        ("bbox", [1, 2, -3, 4], '"bbox" is not four numbers'),
        ("bbox", [1, 2, 3, 4e9], "far outside the image"),
        ("segmentation", [[1, 2, 3]], "a list of pairs"),
        ("segmentation", [1, 2, 3, 4, 5, 6], "a list of pairs"),
        ("segmentation", [[1, 2, 3, 4, 5, 1e30]], "y = 1e+30"),
        ("segmentation", {"size": [5, 5], "counts": [25]}, "its size is 5 x 5"),
        ("segmentation", {"size": size, "counts": [3, 4]}, "leave out"),
        ("segmentation", {"size": size, "counts": [3, 2**62]}, "more pixels than the image has"),
        ("segmentation", {"size": size, "counts": "3o"}, "run 2 of its counts"),
        ("segmentation", {"size": size, "counts": "o" * 20}, "run 1 of its counts"),
    ]:
        bad = copy.deepcopy(good)
        bad["annotations"][0][key] = value
        made[0].write_text(json.dumps(bad))
        message = gimlet.error("plan", "detect.lua", status=1)
        assert "truth.json': the annotation with id 1: " in message
        assert words in message
    made[0].write_text(json.dumps(good)[:-9])
    assert "truth.json' is not valid JSON: line 1" in gimlet.error("plan", "detect.lua", status=1)


@pytest.mark.parametrize("cache", ["true", "false"])
def test_a_faulty_image_is_named(gimlet, made, cache):
    command = ["train", "detect.lua", f"coco.cache={cache}"]
    Image.new("RGB", (5, 4)).save(made[1] / "3.png")
    assert "3.png' is 4 x 5 when upright" in gimlet.error(*command, status=1)
    (made[1] / "3.png").unlink()
    assert "images/3.png" in gimlet.error(*command, status=1)


def test_objects_are_not_left_behind_by_their_image(gimlet, made):
    gimlet.write("detect.lua", CONFIG.replace("data | batch", "data | random_flip {} | batch"))
    assert "not the objects" in gimlet.error("plan", "detect.lua")
