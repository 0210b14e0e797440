"""Keep the tests and benchmarks from running stale machine code."""

import hashlib
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def key_cache_on_engine() -> None:
    """Give Numba a cache folder named after the engine's source. Call this before importing bimarkov.

    Numba checks only the file that defines a kernel, so it misses edits to a callee in another file.
    """
    source = b"".join(path.read_bytes() for path in sorted((ROOT / "src/bimarkov/engine").rglob("*.py")))
    os.environ["NUMBA_CACHE_DIR"] = str(ROOT / ".cache/numba" / hashlib.sha256(source).hexdigest()[:12])
