import subprocess
import sys

import click


@click.command("episode")
@click.argument("action", type=click.Choice(["start", "pause"]))
@click.option("--namespace", default="", help="Of the run, if it has one.")
def command(action: str, namespace: str) -> None:
    """Pause a run with its valves closed, or start it again."""
    from bof_bringup.messages import ros_environment

    service = f"/{namespace.strip('/')}/episode/{action}".replace("//", "/")
    sys.exit(
        subprocess.call([sys.executable, "-m", "bof_bringup.ros_service", service], env=ros_environment())
    )
