"""The JSON of model files, checkpoints and the command's output."""

import os
import re
from codecs import BOM_UTF8
from typing import Any

import msgspec
import numpy as np

from bimarkov.errors import InputError
from bimarkov.io.atomic import replacing
from bimarkov.io.content import read_bytes

MOST_BYTES = 2**27  # room for the largest BMAP
MOST_LISTS = 2**22  # likewise; each takes 20 times its bytes once parsed


def to_json(value: Any, indent: str = "") -> str:
    """JSON with each row of a matrix on one line. Floats have the fewest digits that give them back exactly."""
    inner = indent + "  "
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict) and value:
        lines = (f"{inner}{to_json(key)}: {to_json(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict | np.ndarray):
        return "[\n" + ",\n".join(inner + to_json(item, inner) for item in value) + f"\n{indent}]"
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def write_json(document: dict[str, Any], path: str | os.PathLike[str], noun: str) -> None:
    """Write a file whole or not at all, unless it could not be read back."""
    content = to_json(document).encode() + b"\n"
    if len(content) > MOST_BYTES or _list_count(content) > MOST_LISTS:
        raise InputError(
            f"The {noun}'s file would pass the limit of {MOST_BYTES >> 20} MiB or {MOST_LISTS:,} rows, so it could not "
            "be loaded. Shrink it."
        )
    with replacing(path) as draft:
        draft.write_bytes(content)


def read_json(path: str, noun: str, remedy: str) -> dict[str, Any]:
    """The object in a file that should hold a model or a checkpoint."""
    content = read_bytes(path, MOST_BYTES).removeprefix(BOM_UTF8)  # Windows editors add this mark
    if _list_count(content) > MOST_LISTS:
        raise InputError(f"{path} has over {MOST_LISTS:,} rows, which is more than any {noun} needs. {remedy}")
    if not content.lstrip().startswith(b"{"):
        raise InputError(f"{path} is {'not a saved ' + noun if content.strip() else 'empty'}. {remedy}")
    try:
        return msgspec.json.decode(content)
    except (ValueError, RecursionError) as error:
        place, cause = path, str(error)
        if at := re.search(r" \(byte (\d+)\)", cause):
            line = content.count(b"\n", 0, int(at[1])) + 1
            place, cause = f"{path}, line {line}", cause.replace(at[0], "")
        raise InputError(f"{place}: the {noun} file is damaged ({cause}). Correct it, or save it again.") from None


def _list_count(content: bytes) -> int:
    return content.count(b"[") + content.count(b"{")
