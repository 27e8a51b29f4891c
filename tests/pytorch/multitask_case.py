"""A multi-task model whose losses and gradients must match PyTorch's. make_multitask_fixture.py records that side."""

import json
import struct
import zlib

import numpy as np

STEPS, ACCUMULATE, RATE = 3, 2, 0.1
CLS_BATCH, DET_BATCH, DET_WEIGHT, MASK_WEIGHT = 4, 2, 0.7, 1.5
HEIGHT, WIDTH, PATCH, MASK, ANCHOR = 12, 16, 4, 3, 1.5
MIXTURE = {"activation": "gelu_tanh", "bias": True}
ROUTERS = {
    "cls": {"k": 1, "group_size": 8, "capacity_factor": 1.1, "importance_weight": 0.3},
    "det": {"k": 3, "group_size": 12, "capacity_factor": 0.8, "importance_weight": 0.2, "switch_weight": 0.1},
}

_random = np.random.RandomState(0)  # The legacy generator's numbers never change.
THINGS = _random.randn(STEPS * ACCUMULATE * CLS_BATCH, 6, 6).astype(np.float32)
LABELS = np.arange(len(THINGS), dtype=np.int32) * 3 % 4
SCENES = _random.randint(256, size=(STEPS * ACCUMULATE * DET_BATCH, HEIGHT, WIDTH)).astype(np.uint8)


def _draw_object():
    box = [*_random.uniform(0, 5, 2), *_random.uniform(1, 7, 2)]
    return {
        "label": _random.randint(3),
        "crowd": _random.rand() < 0.2,
        "box": box,
        "mask": _random.rand(HEIGHT, WIDTH) < 0.5,
    }


# Some have no object, and in some two objects meet in a cell.
OBJECTS = [[_draw_object() for _ in range(i * 3 % 5)] for i in range(len(SCENES))]


def png(pixels):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">2I5B", *pixels.shape[::-1], 8, 0, 0, 0, 0)
    rows = zlib.compress(np.pad(pixels, ((0, 0), (1, 0))).tobytes())
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def run_lengths(mask):
    changes = np.flatnonzero(np.diff(mask.T.ravel().astype(int), prepend=0))
    return {"size": list(mask.shape), "counts": np.diff([0, *changes, mask.size]).tolist()}


def write_scenes(folder):
    (folder / "scenes").mkdir(exist_ok=True)
    images, annotations = [], []
    for i, (pixels, objects) in enumerate(zip(SCENES, OBJECTS, strict=True)):
        (folder / f"scenes/{i}.png").write_bytes(png(pixels))
        images.append({"id": i, "file_name": f"{i}.png", "height": HEIGHT, "width": WIDTH})
        for o in objects:
            where = {"id": len(annotations) + 1, "image_id": i, "category_id": o["label"], "iscrowd": int(o["crowd"])}
            annotations.append(where | {"bbox": o["box"], "segmentation": run_lengths(o["mask"])})
    categories = [{"id": i, "name": name} for i, name in enumerate(["ant", "bee", "cat"])]
    (folder / "scenes.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )


def fields(settings):
    return ", ".join(f"{name} = {json.dumps(value)}" for name, value in settings.items())


def write_case(folder):
    np.save(folder / "things.npy", THINGS)
    np.save(folder / "labels.npy", LABELS)
    write_scenes(folder)
    (folder / "case.lua").write_text(f"""
local body = shared(transformer {{ layers = 1 }})
attention.heads = 2
block.feed_forward = mixture_of_experts {{ experts = 5, hidden = 7, {fields(MIXTURE)} }}
local function vision(size, output)
  return vision_transformer {{ patches = patch_embedding {{ size = size, width = 6 }}, body = body, output = output }}
end
train.model = multitask {{ body = body, tasks = {{
  task {{ name = "cls", router = router {{ {fields(ROUTERS["cls"])} }},
         model = classifier {{ body = vision(3, "mean") }} }},
  task {{ name = "det", router = router {{ {fields(ROUTERS["det"])} }}, weight = {DET_WEIGHT},
         model = detector {{ body = vision({PATCH}, "patches"), anchor = {ANCHOR}, mask_weight = {MASK_WEIGHT} }} }},
}} }}
local things = arrays {{ inputs = "things.npy", targets = "labels.npy" }}
local scenes = coco {{ annotations = "scenes.json", images = "scenes", size = {{ {HEIGHT}, {WIDTH} }}, channels = 1 }}
  | cell_targets {{ size = {{ {HEIGHT // PATCH}, {WIDTH // PATCH} }}, mask_size = {MASK} }}
train.data = by_task {{ tasks = {{
  task_data {{ name = "det", data = scenes | batch {{ size = {DET_BATCH} }} }},
  task_data {{ name = "cls", data = things | batch {{ size = {CLS_BATCH} }} }},
}} }}
train.optimizer = sgd {{ lr = {RATE} }}
train.steps, train.accumulate, train.log_every, train.threads = {STEPS}, {ACCUMULATE}, 1, 1
""")
