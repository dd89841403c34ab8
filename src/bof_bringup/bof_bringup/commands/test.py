import os
import subprocess
import sys
from pathlib import Path

import click

from bof_core.errors import BofError

CHECKS = ("ruff check", "ruff format --check", "mypy", "lint-imports")


@click.command("test", context_settings={"ignore_unknown_options": True})
@click.argument("pytest_arguments", nargs=-1, type=click.UNPROCESSED)
def command(pytest_arguments: tuple[str, ...]) -> None:
    """Lint, types, import rules and all tests. With arguments, only pytest runs, and gets them."""
    from bof_bringup.messages import ros_environment

    if "BOF_LAUNCHER" not in os.environ:
        raise BofError("the tests are part of the source: run ./bof test in a checkout")
    root, environment = Path(os.environ["BOF_LAUNCHER"]).parent, ros_environment()
    commands = [] if pytest_arguments else [check.split() for check in CHECKS]
    failed = []
    for tool, *arguments in [*commands, ["pytest", *pytest_arguments]]:
        click.echo(f"--- {' '.join([tool, *arguments])}", err=True)
        if subprocess.call([Path(sys.executable).with_name(tool), *arguments], cwd=root, env=environment):
            failed.append(tool)
    if failed:
        raise BofError(f"failed: {', '.join(failed)}")
