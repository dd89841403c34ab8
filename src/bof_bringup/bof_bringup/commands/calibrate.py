import contextlib
from pathlib import Path
from typing import Any

import click

from bof_bringup import options
from bof_bringup.commands.detect import bayer_option

FRAMES = 5


@click.command("calibrate")
@click.argument("images", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--rig", "kind", type=click.Choice(["hardware", "emulated"]), default="hardware", help="The rig to use."
)
@options.config
@click.option(
    "--corners", metavar="'U,V U,V U,V U,V'", help="The box's inner corners in pixels, in any order."
)
@click.option(
    "--camera-info",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The lens, as ROS's camera_calibration writes it.  [default: that of --config, if any]",
)
@click.option(
    "--ball",
    "balls",
    type=(click.Choice(["orange", "purple", "green"]), float, float),
    multiple=True,
    metavar="NAME U V",
    help="A pixel on a ball of an unusual colour, in the first frame.",
)
@bayer_option
@click.option(
    "--valves/--no-valves",
    default=None,
    help="Measure the dead bands, which opens each valve in turn.  [default: unless IMAGES are given]",
)
@options.out
@options.as_json
def command(
    images: tuple[Path, ...],
    kind: str,
    config: Path | None,
    corners: str | None,
    camera_info: Path | None,
    balls: tuple[tuple[str, float, float], ...],
    bayer: str | None,
    valves: bool | None,
    out: Path | None,
    as_json: bool,
) -> None:
    """Find the box and the balls, and measure the valves' dead bands.

    Frames come from the rig's camera, or from IMAGES. All three balls must be in the box. The output folder
    gets check.jpg, to look at, and rig.yaml, to give to other commands as --config.
    """
    from bof_bringup.calibration import calibrate_camera, parse_corners, write_rig_file
    from bof_core.errors import BofError
    from bof_core.rig import load_rig
    from bof_vision.calibrate import MAX_FRAMES
    from bof_vision.images import read_frame

    rig, corners_px = load_rig(config), parse_corners(corners) if corners else None
    valves = not images if valves is None else valves
    if len(images) > MAX_FRAMES:
        raise BofError(f"{len(images)} images are more than the limit of {MAX_FRAMES}; five are plenty")
    if out and out.exists() and any(out.iterdir()):
        raise BofError(f"{out} is not empty: choose another folder")

    with contextlib.ExitStack() as stack:
        bench: Any = None
        if valves or (kind == "emulated" and not images):
            from bof_bringup.emulated import open_rig

            bench = stack.enter_context(open_rig(rig, kind))
        if images:
            frames = [read_frame(path, bayer) for path in images]
        else:
            from bof_bringup.cameras import grab_frames

            frames = grab_frames(rig, FRAMES, bench.emulator.view if kind == "emulated" else None)[1]
        rig, out, result, lines = calibrate_camera(
            rig, frames, out, corners_px, camera_info, {name: (u, v) for name, u, v in balls}
        )
        write_rig_file(rig, out)  # first without the valves, so that their failure loses nothing
        if valves:
            from bof_driver.dead_band import measure_dead_bands

            try:
                result["dead_band_a"] = dead_bands = measure_dead_bands(rig, bench.access)
            except BofError as error:
                raise BofError(f"{error} (the camera's calibration is saved in {out})") from error
            write_rig_file(rig, out, dead_bands)
            lines.append("Dead bands, mA: " + " ".join(f"{1e3 * current_a:.0f}" for current_a in dead_bands))
    lines.append(f"Look at {result['picture']}, and from now on use --config {result['config']}")
    options.emit(result, "\n".join(lines), as_json)
