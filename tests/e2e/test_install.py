"""Installs and packages gimlet, and uses it outside the checkout. scripts/test-install has the costly checks."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import BINARY, ROOT
from data_files import idx_bytes
from native import HEADERS, run

CACHE = (BINARY.parent / "CMakeCache.txt").read_text()
# A program that loads a sanitized library must be sanitized itself.
FLAGS = ["-Wall", "-Wextra", "-Werror", *["-fsanitize=address,undefined"] * ("GIMLET_SANITIZE:BOOL=ON" in CACHE)]
LIB = re.search(r"CMAKE_INSTALL_LIBDIR:PATH=(.*)", CACHE)[1]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It has moved since it was installed."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BINARY.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "prefix")


def build_with_cmake(prefix, folder):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={' '.join(FLAGS)}"]
    for example in ("plugin", "embed"):
        run("cmake", "-G", "Ninja", "-S", folder / example, "-B", folder / example / "build", *options)
        run("cmake", "--build", folder / example / "build")
    return folder / "plugin/build/spirals.so", folder / "embed/build/embed"


def build_with_pkg_config(prefix, folder):
    def ask(question):
        return run("pkg-config", question, "gimlet", env={**os.environ, "PKG_CONFIG_PATH": prefix / LIB / "pkgconfig"})

    assert "gimlet " + ask("--modversion") == run(BINARY, "--version")
    compiler = ["cc", "-std=c99", "-pedantic", *FLAGS, *ask("--cflags").split()]
    run(*compiler, "-shared", "-fPIC", "plugin/spirals.c", "-o", "spirals.so", "-lm", cwd=folder)
    libraries = [*ask("--libs").split(), "-Wl,-rpath," + ask("--variable=libdir").strip()]
    run(*compiler, "embed/embed.c", "-o", "embed/embed", *libraries, cwd=folder)
    return folder / "spirals.so", folder / "embed/embed"


@pytest.mark.parametrize("build", [build_with_cmake, build_with_pkg_config])
def test_the_examples_build_and_learn(prefix, tmp_path, build):
    for example in ("plugin", "embed"):
        shutil.copytree(ROOT / "examples" / example, tmp_path / example)
    plugin, program = build(prefix, tmp_path)
    config = ["plugin/spirals.lua", "train.threads=1"]
    command = [prefix / "bin/gimlet", "train", *config, "--plugin", plugin, "-o", "command", "--json"]
    accuracy = json.loads(run(*command, cwd=tmp_path))["eval"]["accuracy"]
    assert accuracy > 0.98
    printed = dict(
        line.split(" = ") for line in run(program, plugin, config[0], "run", config[1], cwd=tmp_path).splitlines()
    )
    assert float(printed.pop("eval.accuracy")) == accuracy
    # The point lies a quarter of a turn round at a radius of 0.25, which is on the first arm.
    assert printed == {"train.steps": "600", "status": "finished", "class": "0"}

    # Both find the installed configs.
    (prefix / "share/gimlet/configs/only_here.lua").write_text("STEPS = 3")
    (tmp_path / "b.lua").write_text('include "plugin/spirals.lua"\ninclude "only_here.lua"')
    assert "train.steps = 3" in run(program, plugin, "b.lua", "short", config[1], cwd=tmp_path)
    assert "train.steps = 3" in run(prefix / "bin/gimlet", "show", "b.lua", "--plugin", plugin, cwd=tmp_path)


def test_what_is_installed(prefix):
    files = {path.relative_to(prefix).as_posix() for path in prefix.rglob("*") if not path.is_dir()}
    configs = {f"share/gimlet/{path.relative_to(ROOT)}" for path in ROOT.glob("configs/**/*") if path.is_file()}
    libraries = {
        "libgimlet.so",
        "libgimlet.so.1",
        "pkgconfig/gimlet.pc",
        *(path.name for path in BINARY.parent.glob("libgimlet-*.so")),
    }
    expected = {
        "bin/gimlet",
        "include/gimlet/gimlet.h",
        "include/gimlet/plugin.h",
        "share/man/man1/gimlet.1",
        "share/bash-completion/completions/gimlet",
        "share/zsh/site-functions/_gimlet",
        *(f"{LIB}/{name}" for name in libraries),
    }
    assert {name for name in files if not re.search("/cmake/gimlet/|/doc/|only_here", name)} == expected | configs
    assert {f"share/doc/gimlet/{name}" for name in ("README.md", "LICENSE", "docs/install.md")} <= files
    if "libhdf5" not in run("ldd", prefix / "bin/gimlet") and Path("/usr/share/doc/libhdf5-dev/copyright").exists():
        assert "The HDF Group" in (prefix / "share/doc/gimlet/LICENSE.hdf5").read_text()
    assert "Library soname: [libgimlet.so.1]" in run("readelf", "-d", prefix / LIB / "libgimlet.so")
    for file, run_path in {"bin/gimlet": f"$ORIGIN:$ORIGIN/../{LIB}", f"{LIB}/libgimlet.so": "$ORIGIN"}.items():
        assert f"path: [{run_path}]" in run("readelf", "-d", prefix / file)


def assert_trains_anywhere(program, gimlet):
    for split in ("train", "t10k"):
        gimlet.write(f"{split}-images-idx3-ubyte.gz", idx_bytes(np.eye(4, dtype=np.uint8).reshape(4, 2, 2)))
        gimlet.write(f"{split}-labels-idx1-ubyte.gz", idx_bytes(np.arange(4, dtype=np.uint8)))
    command = ["train", "fashion_mnist.lua", "DATA=.", "STEPS=2", "WIDTH=4", "train.threads=1", "-o", "run", "--json"]
    assert json.loads(run(program, *command, cwd=gimlet.folder, env=gimlet.env))["status"] == "finished"
    (source,) = json.loads((gimlet.folder / "run/sources/sources.json").read_text())["files"]
    assert source["path"] == str(program.resolve().parents[1] / "share/gimlet/configs/fashion_mnist.lua")


def test_an_installed_config_trains_from_any_folder(prefix, gimlet):
    link = gimlet.folder / "link"
    link.symlink_to(prefix / "bin/gimlet")
    assert_trains_anywhere(link, gimlet)


def test_an_installed_config_never_takes_the_place_of_the_users(gimlet):
    assert gimlet.json("show", "fashion_mnist.lua")["macros"]["WIDTH"] == 256
    assert "did you mean 'fashion_mnist.lua'?" in gimlet.error("show", "fashion_mnist")
    assert "No such file" in gimlet.error("show", "./fashion_mnist.lua")
    (gimlet.folder / "fashion_mnist.lua").symlink_to("mine.lua")
    assert "No such file" in gimlet.error("show", "fashion_mnist.lua")
    gimlet.write("mine.lua", (ROOT / "configs/fashion_mnist.lua").read_text() + "WIDTH = 6")
    assert gimlet.json("show", "fashion_mnist.lua")["macros"]["WIDTH"] == 6


def test_the_completions_are_the_programs(prefix, gimlet):
    for shell, name in {"bash": "bash-completion/completions/gimlet", "zsh": "zsh/site-functions/_gimlet"}.items():
        assert (prefix / "share" / name).read_text() == gimlet("completion", shell).stdout


@pytest.mark.skipif(not shutil.which("groff"), reason="groff is absent")
def test_the_man_page_has_every_command_and_flag(prefix, gimlet):
    page = prefix / "share/man/man1/gimlet.1"
    assert page.read_text() == gimlet("help", "--man").stdout == gimlet.json("help", "--man")["man_page"]
    assert "takes no name" in gimlet.error("help", "--man", "train")
    shown = " ".join(run("groff", "-man", "-ww", "-Tascii", "-rLL=500n", "-P-cbou", page, silent=True).split())
    for command in gimlet.json("help")["commands"]:
        text = f"gimlet {command['name']} {command['usage']} {command['doc']} {command['details'] or ''}"
        assert " ".join(text.split()) in shown
        for flag in command["flags"]:
            assert " ".join(f"--{flag['name']} {flag['value'] or ''} {flag['doc']}".split()) in shown


@pytest.mark.full_size
@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this is no Debian system")
def test_the_debian_package(gimlet):
    folder = gimlet.folder / "package"
    options = ["-B", folder, "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=gzip"]
    run("cpack", "--config", BINARY.parent / "CPackConfig.cmake", *options, silent=True, umask=0o077)
    (package,) = folder.glob("gimlet_*.deb")

    def field(name):
        return {item.split()[0] for item in run("dpkg-deb", "--field", package, name).split(",")}

    assert field("Version") == {gimlet.json("--version")["version"]}
    needed = " ".join(field("Depends"))
    assert all(name in needed for name in ("libc6", "liblua5.4", "libjansson", "libhdf5"))
    assert not re.search(r"mpi|cuda|cublas|nccl|dataset|-dev", needed)
    assert "dataset-fashion-mnist" in field("Recommends")
    assert ("openmpi-bin" in field("Recommends")) == (BINARY.parent / "libgimlet-mpi.so").exists()
    entries = {tuple(line.split()[:2]) for line in run("dpkg-deb", "--contents", package).splitlines()}
    assert entries == {(mode, "root/root") for mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx")}

    run("dpkg-deb", "--extract", package, folder / "root")
    for name in ("man/man1/gimlet.1.gz", "zsh/vendor-completions/_gimlet", "doc/gimlet/copyright"):
        assert (folder / "root/usr/share" / name).is_file()
    assert_trains_anywhere(folder / "root/usr/bin/gimlet", gimlet)


def test_the_program_that_was_built_takes_no_library_from_the_working_folder(gimlet):
    gimlet.write("libjansson.so.4", "not a library")
    assert "gimlet" in gimlet("--version").stdout


def test_the_exported_symbols_are_the_committed_ones_and_the_headers(prefix):
    committed = (ROOT / "bindings/c/symbols.txt").read_text().split()
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", prefix / LIB / "libgimlet.so").split()
    declared = re.findall(r"^GIMLET_API [^(]*?(\w+)\(", (HEADERS / "gimlet/gimlet.h").read_text(), re.MULTILINE)
    assert sorted(exported) == committed == sorted(declared)


def test_the_library_has_no_means_to_exit_or_print(prefix):
    imported = run("nm", "--dynamic", "--undefined-only", "--format=just-symbols", prefix / LIB / "libgimlet.so")
    names = {name.partition("@")[0] for name in imported.split()}
    assert "malloc" in names
    assert not names & {"exit", "_exit", "abort", "stdout", "stderr", "printf", "puts", "perror", "setlocale", "signal"}


CPP_PLUGIN = """#include <gimlet/plugin.h>
GIMLET_PLUGIN("plus", g) {
    gimlet_component layer = {};
    layer.size = sizeof layer;
    layer.name = "squash", layer.kind = "layer", layer.doc = "In C++.";
    layer.apply = [](gimlet_host *h, gimlet_value x) { return gimlet_op1(h, "tanh", x); };
    GIMLET_DEFINE(g, &layer);
    GIMLET_FIELD(g, "note", "string", "", nullptr, "Unused.");
}
"""


def test_the_headers_are_cpp_too(prefix, gimlet):
    gimlet.write("plus.cpp", CPP_PLUGIN)
    gimlet.write("main.cpp", "#include <gimlet/gimlet.h>\nint main() { return !gimlet_version(); }\n")
    compiler = ["c++", "-std=c++11", "-pedantic", *FLAGS, "-I", prefix / "include", "-fvisibility=hidden"]
    run(*compiler, "main.cpp", "-L", prefix / LIB, "-lgimlet", cwd=gimlet.folder)
    run(*compiler, "plus.cpp", "-shared", "-fPIC", "-o", "plus.so", cwd=gimlet.folder)
    assert gimlet.json("help", "squash", "--plugin", "plus.so")["doc"] == "In C++."
