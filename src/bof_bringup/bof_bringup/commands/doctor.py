import sys
from itertools import chain
from pathlib import Path

import click

from bof_bringup import options

_VERDICTS = {True: ("ok", "green"), False: ("FAIL", "red"), None: ("--", None)}


@click.command("doctor")
@click.option("--rig", "kind", type=click.Choice(["hardware", "emulated"]), default="hardware")
@options.config
@options.as_json
def command(kind: str, config: Path | None, as_json: bool) -> None:
    """Check each part of the rig, and say how to mend what fails.

    Once the coils and the supply have passed, all valves open for two seconds.
    """
    from bof_bringup.cameras import check_camera
    from bof_bringup.emulated import open_rig
    from bof_core.rig import load_rig
    from bof_driver.checks import Check, check_bus

    rig, checks = load_rig(config), []
    with open_rig(rig, kind) as bench:
        camera = check_camera(rig, bench.emulator.view if bench.emulator else None)
        for check in chain((Check(*finding) for finding in camera), check_bus(rig, bench.access)):
            checks.append(check)
            if not as_json:
                word, colour = _VERDICTS[check.ok]
                click.echo(f"{click.style(f'{word:<5}', fg=colour)}{check.name:<19}{check.detail}")
                if check.ok is False and check.remedy:
                    click.echo(f"{'':<24}To mend it: {check.remedy}")
    failed = [check.name for check in checks if check.ok is False]
    result = {"ok": not failed, "checks": [check._asdict() for check in checks]}
    options.emit(result, f"Failed: {', '.join(failed)}." if failed else "The rig is ready.", as_json)
    sys.exit(1 if failed else 0)
