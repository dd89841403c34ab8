"""Films the live page for docs/img/demo.webp and watching-live.webp, while a copy of a demo run goes on.

Run: python benchmarks/report_pictures.py RUN
"""

import io
import re
import shutil
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).parents[1] / "docs" / "img"
STEPS = range(20, 160)
SPEED = 0.1  # slow enough to photograph every step; the film plays in real time


def film(page: Page) -> None:
    frames, numbers = [], [STEPS.start - 1]
    step = "+(document.getElementById('progress').textContent.match(/step (\\d+)/)?.[1] ?? 0)"
    while numbers[-1] < STEPS[-1]:
        numbers.append(
            page.wait_for_function(
                f"() => {step} > {numbers[-1]} && {step}", polling=30, timeout=0
            ).json_value()
        )
        page.wait_for_timeout(100)  # for the picture that follows the numbers
        height = page.locator("#nodes").bounding_box()["y"] - 1
        frames.append(
            Image.open(io.BytesIO(page.screenshot(clip={"x": 0, "y": 0, "width": 900, "height": height})))
        )
    durations_ms = [50 * (after - before) for before, after in pairwise(numbers)]
    frames[0].save(
        IMAGES / "demo.webp", save_all=True, append_images=frames[1:], duration=durations_ms, quality=55
    )
    page.set_viewport_size({"width": 1150, "height": 800})
    Image.open(io.BytesIO(page.screenshot(full_page=True))).save(IMAGES / "watching-live.webp", quality=85)


def main(run: str) -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        copy, config = shutil.copytree(run, Path(scratch, "demo")), Path(scratch, "rig.yaml")
        (copy / "status.json").unlink()
        config.write_text("control: {reset_steps: 20}")
        arguments = f"-m bof_bringup up hover --resume --speed {SPEED} --config {config} --out {copy}".split()
        with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, text=True) as up:
            try:
                url = next(found[0] for line in up.stderr if (found := re.search(r"http://\S+", line)))
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 900, "height": 700})
                page.goto(url)
                film(page)
            finally:
                up.terminate()
                up.communicate()


if __name__ == "__main__":
    main(sys.argv[1])
