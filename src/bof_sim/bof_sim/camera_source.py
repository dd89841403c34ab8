"""Feeds the twin's frames to pylon's camera emulator, which serves the image files in a folder."""

import os
import tempfile
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from bof_core.rig import Rig
from bof_sim.render import Renderer


class EmulatorFeed:
    """The picture is one file in memory, so it wears no disk, and a killed process leaves only links."""

    def __init__(self, rig: Rig, seed: int = 0) -> None:
        self.renderer = Renderer(rig, seed)
        empty = self.renderer.render(np.zeros(6), np.zeros(6), [False] * 3)
        tiff = cv2.imencode(".tiff", empty, [cv2.IMWRITE_TIFF_COMPRESSION, 1])[1].tobytes()  # uncompressed
        self._file, self._pixels_at = os.memfd_create("frame"), tiff.index(empty.tobytes())
        os.write(self._file, tiff)
        self._temporary = tempfile.TemporaryDirectory(prefix="bof-frames-")
        self.folder = Path(self._temporary.name)
        for name in ("0.tiff", "1.tiff"):  # the emulator reads a single file only once, but two in turn
            (self.folder / name).symlink_to(f"/proc/self/fd/{self._file}")

    def show(self, position_m: ArrayLike, velocity_m_s: ArrayLike, visible: ArrayLike, tick: int = 0) -> None:
        """Call it between frames, and then trigger the emulator, which must run in this process."""
        os.pwrite(
            self._file, self.renderer.render(position_m, velocity_m_s, visible, tick).data, self._pixels_at
        )

    def close(self) -> None:
        self._temporary.cleanup()
        os.close(self._file)
