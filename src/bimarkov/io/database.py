"""A private DuckDB, which sees only a scratch file of ours and never a user's path."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@contextmanager
def database() -> Iterator[tuple["DuckDBPyConnection", Path]]:
    """Yield a connection that loads no extensions, and the path of a scratch file. Both end with the block."""
    import duckdb

    with tempfile.TemporaryDirectory(prefix="bimarkov-") as folder:
        closed = {"autoload_known_extensions": False, "autoinstall_known_extensions": False}
        with duckdb.connect(config={**closed, "temp_directory": str(Path(folder, "spill"))}) as connection:
            connection.execute("SET enable_progress_bar = false")
            try:
                yield connection, Path(folder, "table.csv")
            except duckdb.OutOfMemoryException as error:
                raise MemoryError from error
            except duckdb.IOException as error:
                raise no_room() from error


def no_room() -> OSError:
    """The error for a scratch file that could not be written."""
    return OSError(f"There is no room for the table in {tempfile.gettempdir()}. Free some, or set TMPDIR")


def literal(text: str) -> str:
    """`text` as an SQL string."""
    return "'" + text.replace("'", "''") + "'"
