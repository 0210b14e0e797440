"""Write a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bimarkov.errors import InputError

STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same name, which takes the place of `path` if the block succeeds.

    An existing file keeps its permissions, and a link keeps pointing at it. A device or a pipe cannot be replaced,
    so it is sent the finished file instead.
    """
    with _drafted(path) as (draft, deliver):
        yield draft
        deliver()


def require_writable(path: str | os.PathLike[str]) -> None:
    """Raise now what `replacing` would raise later, so that no long job is wasted. Nothing is changed."""
    with _drafted(path):
        pass


@contextmanager
def _drafted(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Callable[[], None]]]:
    given = Path(path)
    try:
        if given.is_dir():
            raise InputError(f"{given} is a folder. Give the name of a file.")
        stream = str(given).startswith(STREAMS) or (given.exists() and not given.is_file())
        target = given if stream else Path(os.path.realpath(given))
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {given}: there is no folder {target.parent}. Create it first.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {given}: it is read-only. Choose another name.")
        # Renaming is atomic only within one file system, so work beside the target.
        with tempfile.TemporaryDirectory(prefix=".bimarkov-", dir=None if stream else target.parent) as folder:
            draft = Path(folder, given.name)
            draft.touch()
            yield draft, partial(_send if stream else _replace, draft, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {given}: {error.strerror or error}. Choose another place.") from error


def _send(draft: Path, target: Path) -> None:
    with draft.open("rb") as source, target.open("ab") as sink:
        shutil.copyfileobj(source, sink)


def _replace(draft: Path, target: Path) -> None:
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    if target.exists():
        shutil.copymode(target, draft)
    draft.replace(target)
