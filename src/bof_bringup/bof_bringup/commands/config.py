from pathlib import Path

import click

from bof_bringup import options


@click.command("config")
@options.config
def command(config: Path | None) -> None:
    """Check a rig file, and print it with every setting explained."""
    from bof_core import yamlfile
    from bof_core.rig import load_rig

    click.echo("\n".join(yamlfile.annotated(load_rig(config))))
