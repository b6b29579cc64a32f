import os
import subprocess
import sys

PROGRAM = """
import resource, signal, sys
import numpy as np
from skysieve.base.jit import kernel

@kernel
def scaled(values):
    return values * {factor}

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
print(scaled(np.ones(1))[0], len(scaled.stats.cache_hits), "scipy.linalg" in sys.modules)
"""


def test_a_full_disk_neither_stops_a_compile_nor_revives_older_code(tmp_path):
    def run(room_bytes):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, program, str(room_bytes)], env=environment, text=True).split()

    (program := tmp_path / "program.py").write_text(PROGRAM.format(factor=2))
    assert run(10**9)[:2] == ["2.0", "0"]
    assert run(10**9) == ["2.0", "1", "False"]
    program.write_text(PROGRAM.format(factor=30))
    (index,), (code,) = (list(tmp_path.rglob(pattern)) for pattern in ("*.nbi", "*.nbc"))
    assert run((index.stat().st_size + code.stat().st_size) // 2)[:2] == ["30.0", "0"]
    assert run(10**9)[:2] == ["30.0", "0"]
