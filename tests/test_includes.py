"""Holds the architecture: who may include what, directly or through other headers."""

import graphlib
import posixpath
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]

# A layer may include itself and those with a lower number.
LAYERS = {"core": 0, "models": 1, "data": 1, "checkpoints": 1, "bindings": 2}

# What only some layers may see: (name, its headers, those layers).
RESTRICTED = [
    ("Lua", r"(.*/)?(lua|lauxlib|lualib|luaconf)\.h", {"bindings"}),
    ("HDF5", r"(.*/)?(hdf5\w*|H5\w*)\.h", {"checkpoints", "data"}),
    (
        "a device or a rank",
        r"core/(backends|parallel)/.*|core/.*/device\.h|(omp|mpi|nccl|cuda\w*|cublas\w*)\.h",
        set(LAYERS) - {"models"},
    ),
]


def read_sources():
    return {
        path.relative_to(ROOT).as_posix(): path.read_text()
        for layer in LAYERS
        for path in (ROOT / layer).rglob("*")
        if path.suffix in {".c", ".h", ".cu", ".cuh"}
    }


def direct_includes(sources):
    """Each file's includes, with those of the project's own files as paths from the root."""

    def resolve(file, name):
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(file), name))
        return beside if beside in sources else posixpath.normpath(name)

    pattern = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
    return {file: {resolve(file, name) for name in pattern.findall(text)} for file, text in sources.items()}


def seen_by(file, includes):
    seen, todo = set(), [file]
    while todo:
        new = includes.get(todo.pop(), set()) - seen
        seen |= new
        todo += new
    return seen


def layer_of(path):
    return path.split("/")[0]


def part_of(path):
    """core/ops/dense/cpu.c is part of core/ops."""
    return "/".join(path.split("/")[:-1][:2])


def wrong_directions(includes):
    for file, names in includes.items():
        for name in names:
            own, other = layer_of(file), layer_of(name)
            if other == "tests" or (other != own and LAYERS.get(other, -1) >= LAYERS[own]):
                yield f"{file} includes {name}, which is not below it"


def restricted_sights(includes):
    for file in includes:
        for what, headers, layers in RESTRICTED:
            if layer_of(file) not in layers and any(re.fullmatch(headers, name) for name in seen_by(file, includes)):
                yield f"{file} sees {what}"


def circles(includes):
    parts = graphlib.TopologicalSorter()
    for file, names in includes.items():
        inside = (name for name in names if name in includes and layer_of(name) == layer_of(file))
        parts.add(part_of(file), *{part_of(name) for name in inside} - {part_of(file)})
    try:
        parts.prepare()
    except graphlib.CycleError as error:
        yield f"these include each other in a circle: {', '.join(sorted(set(error.args[1])))}"


def headers_in_circles(includes):
    return [f"{file} comes to include itself" for file in includes if file in seen_by(file, includes)]


def faults(sources):
    includes = direct_includes(sources)
    checks = wrong_directions, restricted_sights, circles, headers_in_circles
    return sorted(fault for check in checks for fault in check(includes))


def test_includes_run_downward():
    sources = read_sources()
    assert {layer_of(file) for file in sources} == set(LAYERS)
    assert faults(sources) == []


@pytest.mark.parametrize(
    ("added", "fault"),
    [
        ({"core/base/x.c": '#include "data/x.h"'}, "core/base/x.c includes data/x.h, which is not below it"),
        ({"models/x.c": "  #  include <data/x.h>"}, "models/x.c includes data/x.h, which is not below it"),
        ({"data/x.c": '#include "../models/x.h"', "models/x.h": ""}, "data/x.c includes models/x.h, which"),
        ({"checkpoints/x.c": '#include "bindings/x.h"'}, "checkpoints/x.c includes bindings/x.h, which"),
        ({"bindings/x.c": '#include "tests/support/testing.h"'}, "bindings/x.c includes tests/support/testing.h"),
        ({"core/config/x.c": "#include <lua5.4/lauxlib.h>"}, "core/config/x.c sees Lua"),
        ({"core/train/x.c": "#include <hdf5.h>"}, "core/train/x.c sees HDF5"),
        ({"bindings/x.c": '#include "data/x.h"', "data/x.h": "#include <H5Fpublic.h>"}, "bindings/x.c sees HDF5"),
        ({"models/x.c": '#include "core/backends/cpu/x.h"'}, "models/x.c sees a device"),
        ({"models/x.c": '#include "core/x.h"', "core/x.h": '#include "core/graph/device.h"'}, "x.c sees a device"),
        ({"core/base/x.c": '#include "core/config/component.h"'}, "in a circle: core/base, core/config"),
        ({"core/base/x.h": '#include "core/base/x.h"'}, "core/base/x.h comes to include itself"),
    ],
)
def test_a_planted_fault_is_found(added, fault):
    sources = {"core/config/component.h": '#include "core/base/error.h"', "core/base/error.h": ""}
    assert faults(sources) == []
    (found,) = faults({**sources, **added})
    assert fault in found
