"""The usual layout, for latency.py: `camera` publishes whole frames, and `blobs` detects in them."""

import array
import sys
import time

import cv2
import numpy as np
from bof_msgs.msg import Balls
from detector_baseline import BlobBaseline
from rclpy.time import Time
from sensor_msgs.msg import Image

from bof_core.ros import NEWEST, RigNode, run_node
from bof_core.view import View
from bof_sim.ros_camera import open_camera


class ImagePublisher(RigNode):
    """Sends the Bayer frame, which is a third of the size of the RGB image that is often sent."""

    def __init__(self):
        super().__init__("camera")
        self._images = self.create_publisher(Image, "full_image", NEWEST)
        open_camera(self, self._on_frame)

    def _on_frame(self, frame):
        arrival_ns, (height, width), data = time.monotonic_ns(), frame.pixels.shape, array.array("B")
        data.frombytes(frame.pixels.data.cast("B"))
        image = Image(height=height, width=width, step=width, encoding=frame.encoding, data=data)
        image.header.stamp, image.header.frame_id = (
            Time(nanoseconds=frame.exposure_ns).to_msg(),
            str(arrival_ns),
        )
        self._images.publish(image)


class BlobNode(RigNode):
    def __init__(self):
        super().__init__("blobs")
        cv2.setNumThreads(-1)  # all cores, as by default
        self._view, self._baseline = View.of(self.rig), BlobBaseline(radius_px=32)
        self._balls = self.create_publisher(Balls, "balls", NEWEST)
        self.create_subscription(Image, "full_image", self._on_image, NEWEST)

    def _on_image(self, image):
        pixel = self._baseline.find(np.frombuffer(image.data, np.uint8).reshape(image.height, image.width))
        balls = Balls(run_id=self.run_id, seen=np.isfinite(pixel[:, 0]).tolist())
        balls.exposure_ns = Time.from_msg(image.header.stamp).nanoseconds
        balls.arrival_steady_ns = int(image.header.frame_id)
        balls.pixel[:], balls.position_m[:] = pixel.ravel(), self._view.to_box(pixel).ravel()
        self._balls.publish(balls)


if __name__ == "__main__":
    run_node(BlobNode if "__node:=blobs" in sys.argv else ImagePublisher)
