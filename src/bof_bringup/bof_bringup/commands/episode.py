import subprocess
import sys

import click


@click.command("episode")
@click.argument("action", type=click.Choice(["start", "pause"]))
@click.option("--namespace", default="/", help="The run's ROS namespace.")
def command(action: str, namespace: str) -> None:
    """Pause a run with its valves closed, or start it again."""
    from bof_bringup.messages import ros_environment

    script = [
        sys.executable,
        "-P",
        "-m",
        "bof_bringup.ros_client",
        namespace.rstrip("/"),
        f"episode/{action}",
    ]
    sys.exit(subprocess.call(script, env=ros_environment()))
