"""What mutating the bytes of good files has found. Each must give one InputError, and no crash or warning."""

import io
import struct

import numpy as np
import pytest
from scipy.io import savemat

import bimarkov as bm


def mat():
    trains = np.empty(2, object)
    trains[:] = [np.array([1.0, 2, 3]), np.array([2.0, 5])]
    savemat(file := io.BytesIO(), {"times": trains})
    return file.getvalue()


def npy():
    np.save(file := io.BytesIO(), np.array(list("abbab")))
    return file.getvalue()


def words(*numbers):
    return struct.pack(f"={len(numbers)}I", *numbers)


@pytest.mark.parametrize(
    ("content", "old", "new"),
    [
        (mat(), words(9, 24), words(99, 24)),
        (mat(), words(9, 24), words(14, 24)),
        (mat(), words(9, 24), words(9, 2**32 - 8)),
        (mat(), words(6, 8, 6), words(6, 8, 0x806)),
        (mat(), words(5, 8, 1, 2), words(5, 8, 1, 2**27)),
        (npy(), words(ord("b")), words(2**31)),
        (npy(), words(ord("b")), words(0xD800)),
    ],
    ids=[
        "unknown type",
        "array for numbers",
        "4 GiB",
        "no imaginary part",
        "huge cell array",
        "no character",
        "half one",
    ],
)
def test_damaged_arrays(tmp_path, content, old, new):
    (path := tmp_path / "file").write_bytes(content)
    assert len(bm.read(path)) in (2, 5)
    path.write_bytes(content.replace(old, new, 1))
    with pytest.raises(bm.InputError, match="cannot be read as"):
        bm.read(path)


@pytest.mark.parametrize(("old", "new"), [(":00,", ":-1,"), ("1000.0", "1e-320"), ("2000", "1e308")])
def test_a_garbled_line_of_a_scan(tmp_path, old, new):
    line = "2024-01-01, 10:00:00, 1000, 2000, 1000.0, 8, -90\n"
    (tmp_path / "scan").write_text(line + line.replace(old, new) + line)
    with pytest.raises(bm.InputError, match="line 2 is not of this rtl_power scan"):
        bm.read(tmp_path / "scan")
