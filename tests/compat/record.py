"""What scripts/record-compat runs."""

import json
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from compat import families, fixtures, interface
from e2e import conftest
from e2e.conftest import BINARY, ROOT, Gimlet

STAGE = Path("/srv")


def make_stage():
    """Runs record their host and the paths of their configs. Here those say nothing of the machine."""
    assert not ROOT.is_relative_to(STAGE), f"{STAGE} is about to be hidden, and the checkout with it"
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", STAGE], check=True)
    socket.sethostname("localhost")
    subprocess.run(["cmake", "--install", BINARY.parent, "--prefix", STAGE], check=True, stdout=subprocess.DEVNULL)
    conftest.BINARY = STAGE / "bin/gimlet"


def anonymous(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def fresh_copy(gimlet, name):
    folder = shutil.copytree(gimlet.folder, gimlet.folder.with_name(f"{gimlet.folder.name}-{name}"))
    return Gimlet(folder)


def make_check(gimlet, command, text, *keys):
    answer = fixtures.answer(gimlet, command, text)
    return {"command": command, "input": text, "answer": {key: answer[key] for key in keys} or answer}


def record_family(family, archive):
    gimlet = Gimlet(STAGE / family.__name__)
    gimlet.folder.mkdir()
    commands = family(gimlet)
    reader = fresh_copy(gimlet, "answers")
    checks = [make_check(reader, *command) for command in commands]
    for isa in ("portable", "avx2"):  # An answer that hangs on a tie would fail on someone else's processor.
        other = fresh_copy(gimlet, isa)
        other.env["GIMLET_ISA"] = isa
        fixtures.replay(other, checks)
    modules = families.MODULES.get(family.__name__, [])
    gimlet.write("checks.json", json.dumps({"modules": modules, "checks": checks}, indent=1))
    with tarfile.open(STAGE / archive.name, "w:xz") as packed:
        packed.add(gimlet.folder, ".", filter=anonymous)
    archive.parent.mkdir(exist_ok=True)
    shutil.copyfile(STAGE / archive.name, archive)
    print(f"recorded {archive.relative_to(ROOT)}")


def record_interface(force):
    present = {}
    for name, make in interface.LISTS.items():
        with tempfile.TemporaryDirectory() as folder:
            present[name] = set(make(Gimlet(Path(folder))))
    lost = [f"{n}: {line}" for n in present for line in interface.broken(interface.recorded_lines(n), present[n])]
    if lost and not force:
        sys.exit("\n".join(["the interface is not recorded, as these lines no longer hold:", *lost]))
    if force:
        shutil.rmtree(fixtures.FOLDER / "interface", ignore_errors=True)
    for name, lines in present.items():
        interface.path_of(name).parent.mkdir(parents=True, exist_ok=True)
        interface.path_of(name).write_text(families.lines(sorted(lines)))


def record_families(names):
    """Only in namespaces of its own."""
    make_stage()
    for name in names:
        record_family(getattr(families, name), fixtures.archive_of(name))


def main():
    force = "--force" in sys.argv
    names = [family.__name__ for family in families.FAMILIES]
    if wanted := [name for name in names if force or not fixtures.archive_of(name).exists()]:
        code = f"from compat import record; record.record_families({wanted})"
        subprocess.run(["unshare", "--map-root-user", "--mount", "--uts", sys.executable, "-c", code], check=True)
    record_interface(force)


if __name__ == "__main__":
    main()
