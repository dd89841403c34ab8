import contextlib
import os
from pathlib import Path

import click

from bof_bringup import options


@click.command("report")
@click.argument(
    "paths", metavar="RUN_OR_BAG...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="An .html file, or a folder for report.html.  [default: a single RUN, or a new folder in runs/]",
)
@options.as_json
def command(paths: tuple[Path, ...], out: Path | None, as_json: bool) -> None:
    """Draw runs or bags on one self-contained HTML page.

    The figures are also written as files, in a folder beside it. Runs that differ only in their seed are
    drawn as one band.
    """
    from bof_core.run import RunFolder
    from bof_viz.report import write_report

    made = None
    if out is None and len(paths) == 1 and RunFolder(paths[0]).settings.is_file():
        out = paths[0]
    elif out is None:
        out = made = options.new_folder("report")
    page = out if out.suffix.lower() in (".html", ".htm") and not out.is_dir() else RunFolder(out).report
    try:
        figures = write_report(paths, page, processes=os.cpu_count() or 1)
    finally:
        if made:
            with contextlib.suppress(OSError):
                made.rmdir()  # only if nothing was written
    options.emit({"report": page, "figures": figures}, str(page), as_json)
