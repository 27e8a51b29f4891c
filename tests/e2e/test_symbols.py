import subprocess
from collections import Counter

from conftest import BINARY


def test_no_global_name_is_defined_twice():
    """Between static libraries, the linker would take the first in silence."""
    archives = sorted(BINARY.parent.glob("libgimlet_*.a"))
    listing = subprocess.run(["nm", "-gP", "--defined-only", *archives], capture_output=True, text=True, check=True)
    names = Counter(line.split()[0] for line in listing.stdout.splitlines() if line.startswith("gm_"))
    assert "gm_partition" in names
    assert [name for name, count in names.items() if count > 1] == []
