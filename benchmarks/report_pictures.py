"""Films the live page for docs/img/demo.webp and watching-live.webp, while a copy of a demo run goes on.

Screenshots are slower than the rig. So the monitor's answers are kept in real time, and then shown to
the page one by one.

Run: python benchmarks/report_pictures.py RUN
"""

import io
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

from PIL import Image
from playwright.sync_api import Route, expect, sync_playwright

from bof_viz.server import PAGE

IMAGES = Path(__file__).parents[1] / "docs" / "img"
STEPS = range(300, 400)

Answers = dict[str, bytes]


def listen(url: str) -> list[Answers]:
    moments, picture, step = [], None, 0
    while step < STEPS.stop:
        text = urlopen(f"{url}state.json").read()
        state = json.loads(text)
        step = int(found[1]) if (found := re.search(r"step (\d+)", state["progress"])) else 0
        if picture != (picture := state["picture"]) and step in STEPS:
            moments.append({"state.json": text, "camera.jpg": urlopen(f"{url}camera.jpg").read()})
        time.sleep(0.01 if step > STEPS.start - 20 else 0.3)
    fixed = {name: urlopen(url + name).read() for name in ("rig.json", "curve.json")}
    return [moment | fixed for moment in moments]


def resumed(run: str) -> list[Answers]:
    with tempfile.TemporaryDirectory() as scratch:
        copy, config = shutil.copytree(run, Path(scratch, "demo")), Path(scratch, "rig.yaml")
        (copy / "status.json").unlink()
        config.write_text("camera: {preview_hz: 30}")
        command = [
            sys.executable,
            "-m",
            "bof_bringup",
            "up",
            "hover",
            "--resume",
            "--config",
            config,
            "--out",
            copy,
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as up:
            try:
                return listen(
                    next(found[0] for line in up.stderr if (found := re.search(r"http://\S+", line)))
                )
            finally:
                up.terminate()
                up.communicate()


def film(moments: list[Answers]) -> None:
    frames, stamps_ns, now = [], [], dict(moments[0])

    def answer(route: Route) -> None:
        name = urlsplit(route.request.url).path[1:] or "index.html"
        route.fulfill(body=now[name]) if name in now else route.fulfill(path=PAGE / name)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 900, "height": 700})
        page.route("**/*", answer)
        page.goto("http://localhost/")  # never asked: `answer` takes every request
        for moment in moments:
            now.update(moment)
            stamps_ns.append(int(json.loads(moment["state.json"])["picture"]))
            expect(page.locator("#camera")).to_have_attribute(
                "src", f"camera.jpg?{stamps_ns[-1]}", timeout=60_000
            )
            page.evaluate("document.getElementById('camera').decode()")
            clip = {"x": 0, "y": 0, "width": 900, "height": page.locator("#nodes").bounding_box()["y"] - 1}
            frames.append(Image.open(io.BytesIO(page.screenshot(clip=clip))))
        page.set_viewport_size({"width": 1150, "height": 800})
        Image.open(io.BytesIO(page.screenshot(full_page=True))).save(
            IMAGES / "watching-live.webp", quality=85
        )
    durations_ms = [round((after - before) / 1e6) for before, after in pairwise(stamps_ns)]
    frames[0].save(
        IMAGES / "demo.webp",
        save_all=True,
        append_images=frames[1:-1],
        duration=durations_ms,
        quality=45,
        kmin=0,
        kmax=0,
    )


if __name__ == "__main__":
    film(resumed(sys.argv[1]))
