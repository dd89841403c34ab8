"""The usual detector: demosaic, one colour threshold for each ball, and OpenCV's SimpleBlobDetector."""

import cv2
import numpy as np

HUES = ((5, 25), (126, 161), (36, 86))  # half degrees
MIN_SATURATION, MIN_VALUE = 70, 40


class BlobBaseline:
    """Set up for speed: by default SimpleBlobDetector would repeat its search at 17 thresholds."""

    def __init__(self, radius_px: float) -> None:
        self._radius_px = radius_px
        settings = cv2.SimpleBlobDetector_Params()
        settings.minThreshold, settings.maxThreshold, settings.thresholdStep = 127, 128, 1
        settings.minRepeatability, settings.blobColor = 1, 255
        settings.minArea, settings.maxArea = np.pi * radius_px**2 * 0.3, np.pi * radius_px**2 * 2.5
        settings.filterByColor = settings.filterByConvexity = False
        settings.minInertiaRatio = 0.25
        self._detector = cv2.SimpleBlobDetector_create(settings)

    def find(self, bayer: np.ndarray) -> np.ndarray:
        """[ball, uv], with NaN where a ball is not seen."""
        hsv = cv2.cvtColor(cv2.cvtColor(bayer, cv2.COLOR_BayerRGGB2RGB), cv2.COLOR_RGB2HSV)
        centres = np.full((len(HUES), 2), np.nan)
        for ball, (low, high) in enumerate(HUES):
            mask = cv2.inRange(hsv, (low, MIN_SATURATION, MIN_VALUE), (high, 255, 255))
            if blobs := self._detector.detect(mask):
                centres[ball] = min(blobs, key=lambda blob: abs(blob.size / 2 - self._radius_px)).pt
        return centres
