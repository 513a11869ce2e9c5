"""The memory that `select` takes for a CSV file of a million rows. For Linux.

python benchmarks/reading.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS, PREDICTORS = 10**6, 10
WRITE = """
import sys, numpy as np
path, rows, p, form = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
cells = np.random.default_rng(0).standard_normal((rows, p + 1))
cells[:, p] += cells[:, 0]
header = ",".join([*(f"x{j}" for j in range(p)), "y"])
np.savetxt(path, cells, form, ",", header=header, comments="")
"""


def cost(path: Path, rows: int, form: str) -> tuple[float, float]:
    """Seconds and peak megabytes. A child inherits its parent's peak, so the parent stays small."""
    subprocess.run(
        [sys.executable, "-c", WRITE, path, str(rows), str(PREDICTORS), form], check=True
    )
    words = [sys.executable, "-m", "linear_pfn", "select", str(path), "--target", "y"]
    start, process = time.perf_counter(), subprocess.Popen(words, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        _, base = cost(path, 200, "%.4f")
        print(f"200 rows: {base:.0f} MB")
        for form in ("%.4f", "%.15g"):
            (seconds, peak), size = cost(path, ROWS, form), path.stat().st_size / 1e6
            ratio = f"{(peak - base) / size:.1f} times its size more"
            print(f"{size:.0f} MB as {form}: {seconds:.0f} s, {peak:.0f} MB, or {ratio}")
