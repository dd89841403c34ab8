from pathlib import Path
from typing import Any

import click

from bof_bringup import options

bayer_option = click.option(
    "--bayer",
    type=click.Choice(["rggb", "bggr", "grbg", "gbrg"], case_sensitive=False),
    help="The pattern of raw, one-channel frames.  [default: worked out from each]",
)


@click.command("detect")
@click.argument("images", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False))
@options.config
@bayer_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder for copies of the pictures with the balls ringed.",
)
@options.as_json
def command(
    images: tuple[str, ...], config: Path | None, bayer: str | None, out: Path | None, as_json: bool
) -> None:
    """Find the orange, purple and green ball in image files.

    Positions are pixels from the centre of the top-left one. With a calibrated --config they are given in
    metres in the box frame too.
    """
    from concurrent.futures import ThreadPoolExecutor

    from PIL import Image
    from tqdm import tqdm

    from bof_core.errors import BofError
    from bof_core.rig import BALLS, load_rig
    from bof_core.view import View
    from bof_vision.calibrate import annotated
    from bof_vision.detector import Detector, Disc
    from bof_vision.images import read_frame

    rig = load_rig(config)
    view = View.of(rig) if rig.calibration else None
    detector = Detector(view)
    if out:
        if out.exists() and any(out.iterdir()):
            raise BofError(f"{out} is not empty: choose another folder")
        out.mkdir(parents=True, exist_ok=True)

    def describe(disc: Disc) -> dict[str, float]:
        result = {"u": round(disc.u, 2), "v": round(disc.v, 2), "radius_px": round(disc.radius_px, 2)}
        return result | (
            dict(zip(("x_m", "y_m"), view.to_box(disc[:2]).round(4).tolist(), strict=True)) if view else {}
        )

    def detect(number: int, file: str) -> dict[str, Any]:
        frame = read_frame(Path(file), bayer)
        try:
            found = detector.find(frame.pixels, frame.encoding)
        except BofError as error:
            raise BofError(f"{file}: {error}") from error
        if out:
            Image.fromarray(annotated(frame, found, view)).save(
                out / f"{number:04}-{Path(file).stem}.jpg", quality=90
            )
        return {
            "file": file,
            "balls": {ball: disc and describe(disc) for ball, disc in zip(BALLS, found, strict=True)},
        }

    with ThreadPoolExecutor(4) as pool:  # decoding takes far longer than detection
        results = pool.map(detect, range(1, len(images) + 1), images)
        frames = list(tqdm(results, total=len(images), unit="frame", delay=1, leave=False, disable=None))

    def text(found: dict[str, float] | None) -> str:
        if found is None:
            return "not seen"
        return "({u:.1f}, {v:.1f})".format(**found) + (
            " = ({x_m:.3f}, {y_m:.3f}) m".format(**found) if view else ""
        )

    lines = [
        f"{click.format_filename(frame['file'])}: "
        + ", ".join(f"{ball} {text(at)}" for ball, at in frame["balls"].items())
        for frame in frames
    ]
    options.emit({"frames": frames}, "\n".join(lines), as_json)
