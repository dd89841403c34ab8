import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import click

from bof_core.errors import BofError

REAL_TIME = "pytest -m realtime"
OTHERS = ("ruff check", "ruff format --check", "mypy", "lint-imports", "pytest -m 'not realtime'")


@click.command("test", context_settings={"ignore_unknown_options": True})
@click.argument("pytest_arguments", nargs=-1, type=click.UNPROCESSED)
def command(pytest_arguments: tuple[str, ...]) -> None:
    """Lint, types, import rules and all tests.

    With arguments, only pytest runs, and gets them.
    """
    from bof_bringup.messages import ros_environment

    if "BOF_LAUNCHER" not in os.environ:
        raise BofError("the tests are part of the source: run ./bof test in a checkout")
    root, environment = Path(os.environ["BOF_LAUNCHER"]).parent, ros_environment()

    def passes(check: str, output: IO[str], niceness: int = 0) -> bool:
        print(f"--- {check}", file=output, flush=True)
        tool, *arguments = shlex.split(check)
        line = ["nice", f"-n{niceness}", str(Path(sys.executable).with_name(tool)), *arguments]
        return not subprocess.call(line, cwd=root, env=environment, stdout=output, stderr=output)

    if pytest_arguments:
        sys.exit(not passes(shlex.join(["pytest", *pytest_arguments]), sys.stdout))
    # Tests of the rig in real time mostly wait. The rest runs meanwhile, and gives way to them.
    with tempfile.TemporaryFile("a+") as log, ThreadPoolExecutor(1) as background:
        others = background.map(lambda check: passes(check, log, niceness=19), OTHERS)
        try:
            results = {REAL_TIME: passes(REAL_TIME, sys.stdout)} | dict(zip(OTHERS, others, strict=True))
        finally:
            background.shutdown(cancel_futures=True)
        log.seek(0)
        click.echo(log.read(), nl=False)
    if failed := [check for check, passed in results.items() if not passed]:
        raise BofError(f"failed: {', '.join(failed)}")
