"""The detector against SimpleBlobDetector, for speed and accuracy: python benchmarks/detector.py"""

import time
from collections import defaultdict

import click
import cv2
import numpy as np
from detector_baseline import BlobBaseline
from detector_frames import ENCODING, HardFrame, hard_frames
from PIL import Image
from tqdm import tqdm

from bof_core.rig import Rig
from bof_sim.render import Renderer
from bof_vision.detector import Detector, centres_px
from bof_vision.pixels import to_rgb

WRONG_PX = 15
"""A report that is further off, half a radius, counts as one ball missed and one invented."""


def twin_frames(count, seed):
    renderer, rng = Renderer(Rig(), seed), np.random.default_rng(seed)
    for tick in range(count):
        position_m = rng.uniform((0.02, 0.02), (0.18, 0.68), (3, 2)) + rng.permutation(
            [(0, 0), (0.25, 0), (0.5, 0)]
        )
        pixels = renderer.render(position_m, rng.normal(0, 0.7, (3, 2)), [True] * 3, tick)
        yield HardFrame(pixels, renderer.view.to_pixels(position_m), renderer.view, [set()] * 3)


def compare(title, frames, count):
    """Each method in turn gets a fresh copy of each frame. Times are the thread's CPU time."""
    baseline, uncalibrated, view = BlobBaseline(radius_px=31), Detector(), None
    methods = {
        "calibrated": lambda pixels: centres_px(calibrated.find(pixels, ENCODING)),
        "uncalibrated": lambda pixels: centres_px(uncalibrated.find(pixels, ENCODING)),
        "SimpleBlobDetector": baseline.find,
    }
    found, seconds, truth, conditions = defaultdict(list), defaultdict(list), [], []
    for frame in tqdm(frames, total=count, leave=False, disable=None):
        if frame.view is not view:
            view, calibrated = frame.view, Detector(frame.view)
        truth += [*frame.centres_px]
        conditions += frame.conditions
        for name, method in methods.items():
            pixels, start = frame.pixels.copy(), time.thread_time()
            found[name] += [*method(pixels)]
            seconds[name].append(time.thread_time() - start)

    there = ~np.isnan(truth)[:, 0]
    print(f"\n{title}: {count} frames, {there.sum()} balls, {(~there).sum()} absent")
    print(f"{'':20}mean ms  speed-up  median px  p99 px  missed  invented  missed or invented")
    for name in methods:
        error = np.linalg.norm(np.subtract(found[name], truth), axis=1)
        right = error < WRONG_PX
        missed, invented = (there & ~right).sum(), (~np.isnan(found[name])[:, 0] & ~right).sum()
        median, p99 = np.percentile(error[right], [50, 99])
        speed_up = sum(seconds["SimpleBlobDetector"]) / sum(seconds[name])
        print(
            f"{name:20}{1e3 * np.mean(seconds[name]):7.2f}{speed_up:10.1f}"
            f"{median:11.2f}{p99:8.2f}{missed:8}{invented:10}{(missed + invented) / there.sum():20.2%}"
        )
        for condition in sorted(set().union(*conditions)) if name == "calibrated" else ():
            chosen = np.array([condition in each for each in conditions]) & there
            median, p99 = np.percentile(error[chosen & right], [50, 99])
            print(f"  {condition:35}{median:11.2f}{p99:8.2f}{(chosen & ~right).sum():8} of {chosen.sum()}")


def draw_samples(path, seed):
    """The first balls that have three or more difficulties at once, ringed as they were found."""
    tiles = []
    for frame in hard_frames(1000, seed):
        found = Detector(frame.view).find(frame.pixels, ENCODING)
        hard = [ball for ball in range(3) if len(frame.conditions[ball]) >= 3 and found[ball]]
        if hard:
            picture = to_rgb(frame.pixels, ENCODING)
            for disc in filter(None, found):
                centre = round(16 * disc.u), round(16 * disc.v)
                cv2.circle(picture, centre, round(16 * disc.radius_px), (0, 255, 255), 1, cv2.LINE_AA, 4)
            tiles.append(cv2.getRectSubPix(picture, (140, 140), frame.centres_px[hard[0]]))
        if len(tiles) == 12:
            break
    Image.fromarray(np.vstack([np.hstack(tiles[:6]), np.hstack(tiles[6:])])).save(path, quality=88)


@click.command()
@click.option("--frames", "count", default=1000)
@click.option("--seed", default=3, help="The detector was tuned on seeds 1 and 2027.")
@click.option("--picture", type=click.Path(), help="Only draw some of the hardest balls, into this file.")
def main(count, seed, picture):
    cv2.setNumThreads(0)
    if picture:
        return draw_samples(picture, seed)
    compare("The twin's frames", twin_frames(count // 5, seed), count // 5)
    compare("Hard frames", hard_frames(count, seed), count)


if __name__ == "__main__":
    main()
