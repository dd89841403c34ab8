import time

import click

from bof_bringup import options
from bof_core import stop
from bof_core.errors import BofError


@click.command("stop")
@click.option(
    "--clear", is_flag=True, help="Release every latched stop. Runs stay paused until `bof episode start`."
)
@options.as_json
def command(clear: bool, as_json: bool) -> None:
    """Emergency stop: close the valves of every run on this machine.

    The stop stays latched, across restarts too, until it is cleared.
    """
    if clear:
        reasons = stop.clear_all()
        text = "\n".join(f"Cleared: {reason}" for reason in reasons) or "No stop was latched."
        options.emit({"cleared": reasons}, text, as_json)
        return
    confirmed = stop.stop_all(f"bof stop was run at {time.strftime('%Y-%m-%d %H:%M:%S')}")
    if silent := [run for run, closed in confirmed.items() if not closed]:
        raise BofError(
            f"NO CONFIRMATION that the valves are closed from: {'; '.join(silent)}. Use the physical stop."
        )
    lines = [f"Valves closed: {run}" for run in confirmed] or ["No run is going."]
    text = "\n".join([*lines, "The stop is latched until: bof stop --clear"])
    options.emit({"stopped": list(confirmed)}, text, as_json)
