"""The `bof` command. Each module in `commands` holds one subcommand, named `command`."""

import importlib
import pkgutil
from typing import Any

import click

from bof_bringup import commands
from bof_core.errors import BofError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{commands.__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            raise click.UsageError(" ".join(error.format_message().split())) from error  # one line
        except (BofError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="box-o-flows")
def main() -> None:
    """Box o' Flows: reinforcement learning on nine air jets and three table-tennis balls."""
