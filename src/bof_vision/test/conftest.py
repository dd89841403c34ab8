import cv2
import numpy as np
import pytest

SHADES = ((255, 140, 0), (128, 0, 128), (0, 160, 60))


def draw(centres, radius=20.0, size=(640, 480), backdrop=(200, 200, 200), shades=SHADES, noise=2.0):
    """An RGB picture of flat discs, later ones in front. `backdrop` is a colour or a picture."""
    picture = np.empty((size[1], size[0], 3), np.float32)
    picture[:] = backdrop
    for centre, shade in zip(centres, shades, strict=False):
        if centre is not None:
            left, top = (max(int(at - radius - 2), 0) for at in centre)
            patch = picture[top : int(centre[1] + radius + 3), left : int(centre[0] + radius + 3)]
            v, u = np.indices(patch.shape[:2])
            cover = (radius + 0.5 - np.hypot(u + left - centre[0], v + top - centre[1])).clip(0, 1)
            patch += cover[..., None] * (shade - patch)
    cv2.setRNGSeed(0)
    picture += cv2.randn(np.empty_like(picture), (0, 0, 0), (noise,) * 3)
    return picture.round().clip(0, 255).astype(np.uint8)


def mosaic(picture, pattern="rggb"):
    raw = np.empty(picture.shape[:2], np.uint8)
    for place, colour in enumerate(pattern):
        v, u = divmod(place, 2)
        raw[v::2, u::2] = picture[v::2, u::2, "rgb".index(colour)]
    return raw


@pytest.fixture(scope="session", name="draw")
def _draw():
    return draw


@pytest.fixture(scope="session", name="mosaic")
def _mosaic():
    return mosaic
