"""Outputs that appear whole or not at all, and replace nothing."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bof_core.errors import BofError


@contextmanager
def new_output(path: Path) -> Iterator[Path]:
    """Gives a scratch path of the same name, and moves what is written there to `path` at the end."""
    path = path.resolve()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise BofError(f"{path} exists already: choose another --out")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        yield Path(scratch, path.name)
        Path(scratch, path.name).rename(path)
