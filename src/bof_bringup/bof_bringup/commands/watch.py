import os
import re
from typing import Literal

import click


@click.command("watch")
@click.argument("tool", type=click.Choice(["rviz", "rqt"]))
@click.option("--namespace", default="/", help="The run's ROS namespace.")
def command(tool: Literal["rviz", "rqt"], namespace: str) -> None:
    """Open rviz or rqt on a run that is up.

    Both come with a full ROS 2, which must be sourced.
    """
    from bof_bringup.messages import ros_environment
    from bof_bringup.viewers import viewer_command
    from bof_core.network import confine_to_loopback

    namespace = f"/{namespace.strip('/')}".rstrip("/")
    if not re.fullmatch(r"(/[A-Za-z_][A-Za-z0-9_]*)*", namespace):
        raise click.BadParameter("it must be a ROS name, such as /rig2", param_hint="--namespace")
    arguments = viewer_command(tool, namespace)
    confine_to_loopback()
    os.execvpe(arguments[0], arguments, ros_environment())
