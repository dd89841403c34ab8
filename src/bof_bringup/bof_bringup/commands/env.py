import os
import shlex

import click


@click.command("env")
def command() -> None:
    """Print shell lines that put ROS 2 and bof_msgs in reach.

    Use it as: eval "$(bof env)"
    """
    from bof_bringup.messages import ros_environment

    for name, value in ros_environment().items():
        if value != os.environ.get(name):
            click.echo(f"export {name}={shlex.quote(value)}")
