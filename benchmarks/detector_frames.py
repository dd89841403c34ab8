"""Hard 1920 x 1200 Bayer frames with known ball centres. It shares no drawing code with the twin's renderer.

A bench is a camera pose, a back panel, three shades, a lamp and some clutter; `Bench.frame` varies the rest.
"""

import colorsys
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from bof_core.rig.box import Box
from bof_core.rig.camera import Calibration, Colours
from bof_core.view import View

WIDTH, HEIGHT, ENCODING = 1920, 1200, "bayer_rggb8"
BOX = Box()
RADIUS_M = BOX.ball_radius_m
MAX_SPEED_M_S, EXPOSURE_S = 4.0, 0.004
FRAMES_PER_BENCH = 25
_CHANNEL = np.tile([[0, 1], [1, 2]], (HEIGHT // 2, WIDTH // 2)).astype(np.uint8)


@dataclass
class HardFrame:
    pixels: np.ndarray
    centres_px: np.ndarray  # NaN for a ball that is not there
    view: View
    conditions: list[set[str]]


def hard_frames(count: int, seed: int) -> Iterator[HardFrame]:
    rng = np.random.default_rng(seed)
    for index in range(count):
        if index % FRAMES_PER_BENCH == 0:
            bench = Bench(rng)
        yield bench.frame()


class Bench:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        square = np.array([(440, 1120), (1480, 1120), (1480, 80), (440, 80)])
        corners = square + rng.uniform(-45, 45, (4, 2))
        hues = rng.uniform((20, 265, 95), (36, 295, 150)) / 360
        shades = zip(
            hues,
            rng.uniform((0.75, 0.5, 0.55), (1, 0.85, 0.9)),
            rng.uniform((220, 140, 140), 250),
            strict=True,
        )
        self.colours = np.array([colorsys.hsv_to_rgb(*shade) for shade in shades], np.float32)
        colours = Colours(**dict(zip(Colours.model_fields, self.colours.round().tolist(), strict=True)))
        self.view = View(Calibration(corners_px=corners.tolist(), colours=colours), BOX)
        self.lamp = _unit(np.array([*rng.uniform(-0.8, 0.8, 2), 1]))
        self.ambient = rng.uniform(0.3, 0.6)
        self.empty = self._empty_box()
        self.grain = rng.standard_normal((2 * HEIGHT, WIDTH), np.float32)

    def _empty_box(self) -> np.ndarray:
        rng, panel = self.rng, self.rng.choice([25, 60, 130, 210])
        picture = np.full((HEIGHT, WIDTH, 3), rng.uniform(50, 150), np.uint8)

        def fill(left: float, bottom: float, width: float, height: float, colour: object) -> None:
            corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (width, height) + (left, bottom)
            points = np.round(self.view.to_pixels(corners) * 16).astype(np.int32)
            cv2.fillPoly(picture, [points], np.broadcast_to(colour, 3).tolist(), cv2.LINE_AA, 4)

        fill(-0.02, -0.02, 0.74, 0.74, 170 if panel < 100 else 70)
        fill(0, 0, 0.7, 0.7, panel * rng.uniform(0.94, 1.06, 3))
        for colour in self.colours:  # tape and labels of the balls' own colours
            fill(
                *rng.uniform(0.03, 0.6, 2),
                *rng.permutation([rng.uniform(0.008, 0.02), rng.uniform(0.04, 0.08)]),
                colour * 0.8,
            )
        for colour in ((200, 20, 30), (30, 70, 210)):  # round stickers of a ball's size
            centre = self.view.to_pixels(rng.uniform(0.05, 0.65, 2)).astype(int).tolist()
            cv2.circle(picture, centre, 30, colour, -1, cv2.LINE_AA)
        texture = cv2.resize(rng.normal(1, 0.04, (60, 96)).astype(np.float32), (WIDTH, HEIGHT))
        return _mosaic(cv2.GaussianBlur(picture, (0, 0), 0.8), 0, 0) * texture

    def frame(self) -> HardFrame:
        rng, scene = self.rng, self.empty.copy()
        position_m, conditions = self._positions()
        centres = self.view.to_pixels(position_m)
        for ball in rng.permutation(3):
            if rng.random() < 0.1:
                centres[ball] = np.nan
            else:
                self._draw_ball(scene, ball, position_m[ball], conditions[ball])
        if rng.random() < 0.25:  # a strut or a cable in front hides up to a third of a ball's width
            ball, along = rng.integers(3), _unit(rng.normal(size=2))
            width_px, across = rng.uniform(8, 20), along[::-1] * (-1, 1)
            middle = self.view.to_pixels(position_m[ball]) + across * rng.uniform(0, 24)
            ends = (middle + np.outer((-60, 60), along)).round().astype(int).tolist()
            cv2.line(scene, *ends, rng.uniform(15, 190), round(width_px))
            conditions[ball].add("behind a strut")

        v, u = np.mgrid[-1:1:75j, -1.6:1.6:120j].astype(np.float32)
        slope, glare = rng.uniform(-0.25, 0.25, 2), np.zeros_like(u)
        light = rng.uniform(0.5, 1.15) * (1 + slope[0] * u + slope[1] * v) * (1 - 0.12 * (u * u + v * v))
        for ball in range(3):
            if rng.random() < 0.25:  # a lamp mirrored in the front panel, on or beside this ball
                at = (self.view.to_pixels(position_m[ball]) + rng.normal(0, 40, 2) - (960, 600)) / 600
                spread = rng.uniform(0.05, 0.3, 2)
                glare += rng.uniform(40, 110) * np.exp(
                    -(((u - at[0]) / spread[0]) ** 2) - ((v - at[1]) / spread[1]) ** 2
                )
                conditions[ball].add("glare")
        scene *= cv2.resize(light.astype(np.float32), (WIDTH, HEIGHT))
        scene += cv2.resize(glare, (WIDTH, HEIGHT))
        warmth = rng.uniform(-0.12, 0.12)
        scene[::2, ::2] *= 1 + warmth
        scene[1::2, 1::2] *= 1 - warmth
        scene += np.sqrt(4 + rng.uniform(0.03, 0.2) * scene) * self.grain[rng.integers(HEIGHT) :][:HEIGHT]
        return HardFrame(cv2.convertScaleAbs(cv2.max(scene, 0.0)), centres, self.view, conditions)

    def _positions(self) -> tuple[np.ndarray, list[set[str]]]:
        """A box that is 6 cm deep lets two balls overlap by 5 mm; here they do by up to 10."""
        rng = self.rng
        while True:
            position_m, conditions = (
                rng.uniform(RADIUS_M, 0.7 - RADIUS_M, (3, 2)),
                [set[str]() for _ in range(3)],
            )
            position_m[rng.random(3) < 0.25, 1] = RADIUS_M
            for ball in (1, 2):
                if rng.random() < 0.3:
                    position_m[ball] = position_m[ball - 1] + _unit(rng.normal(size=2)) * rng.uniform(
                        0.03, 0.041
                    )
                    conditions[ball].add("touching or overlapping")
                    conditions[ball - 1].add("touching or overlapping")
            apart = np.linalg.norm(position_m - np.roll(position_m, 1, 0), axis=1).min() >= 0.03
            if apart and abs(position_m - 0.35).max() <= 0.35 - RADIUS_M + 1e-9:
                return position_m, conditions

    def _draw_ball(self, scene: np.ndarray, ball: int, position_m: np.ndarray, conditions: set[str]) -> None:
        """Draws a lit sphere, and adds up copies of it along its path."""
        rng, size = self.rng, 96
        y, x = np.mgrid[-1.2 : 1.2 : size * 1j, -1.2 : 1.2 : size * 1j]
        normals = np.dstack([x, y, np.sqrt((1 - x * x - y * y).clip(0))])
        colour = np.tile(self.colours[ball], (size, size, 1))
        if rng.random() < 0.5:
            ink = np.zeros((size, size), np.uint8)
            for text, top in (("* * *", 44), ("40+", 62)):
                cv2.putText(ink, text, (26, top), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2, cv2.LINE_AA)
            turn = cv2.getRotationMatrix2D((48, 48), rng.uniform(0, 360), 1)
            turn[:, 2] += rng.uniform(-28, 28, 2)
            colour += (
                cv2.warpAffine(ink, turn, (size, size))[..., None] / 255 * (rng.choice([15, 235]) - colour)
            )
            conditions.add("logo")
        colour *= (self.ambient + (1 - self.ambient) * (normals @ self.lamp).clip(0))[..., None]
        gleam = (normals @ _unit(self.lamp + np.array([0, 0, 1]))).clip(0, 1) ** rng.uniform(20, 120)
        colour += rng.uniform(60, 255) * gleam[..., None]
        cover = ((1 - np.hypot(x, y)) * size / 2.4 + 0.5).clip(0, 1)[..., None]
        sprite = (np.dstack([colour, np.ones_like(x)]) * cover).astype(np.float32)

        speed = rng.uniform(0, MAX_SPEED_M_S) * (rng.random() < 0.7)
        if speed > MAX_SPEED_M_S / 2:
            conditions.add("blurred by over 12 px")
        sweep_m = _unit(rng.normal(size=2)) * speed * EXPOSURE_S
        left, top = np.clip(self.view.to_pixels(position_m) - 64, 0, (WIDTH - 128, HEIGHT - 128)).astype(int)
        texels = np.float32([(0, 0), (size - 1, 0), (0, size - 1)])
        patch, instants = np.zeros((128, 128, 4), np.float32), 1 + int(speed * 3)
        for instant in (np.arange(instants) + 0.5) / instants - 0.5:
            corners_m = (
                position_m + instant * sweep_m + 1.2 * RADIUS_M * np.array([(-1, 1), (1, 1), (-1, -1)])
            )
            matrix = cv2.getAffineTransform(texels, np.float32(self.view.to_pixels(corners_m) - (left, top)))
            matrix[:, 2] = (
                self.view.to_pixels(position_m + instant * sweep_m)
                - (left, top)
                - matrix[:, :2].sum(1) * (size - 1) / 2
            )
            patch += cv2.warpAffine(sprite, matrix, (128, 128)) / instants
        patch, target = cv2.GaussianBlur(patch, (0, 0), 0.8), scene[top : top + 128, left : left + 128]
        target[:] = target * (1 - patch[..., 3]) + _mosaic(patch, left, top)


def _mosaic(picture: np.ndarray, left: int, top: int) -> np.ndarray:
    channel = _CHANNEL[top : top + picture.shape[0], left : left + picture.shape[1], None]
    return np.take_along_axis(picture, channel, 2)[..., 0].astype(np.float32)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)
