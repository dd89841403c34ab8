"""The box as rviz shows it: markers, and the static transforms."""

import numpy as np
from geometry_msgs.msg import Point, Quaternion, Transform, TransformStamped, Vector3
from numpy.typing import ArrayLike
from PIL.ImageColor import getrgb
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from bof_core.run import RunSettings
from bof_core.steps import Phase, Steps
from bof_core.view import View
from bof_viz.pose import camera_pose
from bof_viz.scene import BALL_COLOURS, JET_COLOUR, JET_LENGTH, JET_SPREAD, SOURCES, outline_m, targets_m

TRAIL_STEPS = 20


def frame_id(settings: RunSettings, name: str) -> str:
    return f"{settings.namespace}/{name}".lstrip("/")


def transforms(settings: RunSettings) -> list[TransformStamped]:
    """From `box` (x right, y up, z towards the camera) to each nozzle and to the camera."""
    poses = {
        f"nozzle_{valve}": ((x_m, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0))
        for valve, x_m in enumerate(settings.rig.box.nozzles_m, 1)
    } | {"camera_optical": camera_pose(View.of(settings.rig))}
    return [
        TransformStamped(
            header=Header(frame_id=frame_id(settings, "box")),
            child_frame_id=frame_id(settings, name),
            transform=Transform(
                translation=Vector3(**dict(zip("xyz", position_m, strict=True))),
                rotation=Quaternion(**dict(zip("xyzw", rotation, strict=True))),
            ),
        )
        for name, (position_m, rotation) in poses.items()
    ]


class Markers:
    """Every array holds the whole scene, so rviz may start at any time. A stamp of zero means the newest."""

    def __init__(self, settings: RunSettings) -> None:
        self._settings, box = settings, settings.rig.box
        self._box = box
        walls = self._marker("box", 0, Marker.LINE_STRIP, "#c8ced8", (0.006, 0, 0))
        walls.points = _points(outline_m([(0, 0), (box.width_m, box.height_m)]))
        nozzles = self._marker("nozzles", 0, Marker.CUBE_LIST, "#9aa4b2", (0.012, 0.024, 0.012))
        nozzles.points = _points([(x_m, -0.012) for x_m in box.nozzles_m])
        self._fixed = [walls, nozzles, self._text("source", SOURCES[settings.rig_kind], -0.06)]

    def scene(self, steps: Steps, openings: ArrayLike) -> MarkerArray:
        """From the newest steps, and what the valves are doing now."""
        markers = [*self._fixed, self._jets(openings)]
        if len(steps):
            trail = steps[-TRAIL_STEPS:]
            markers += [marker for ball in range(len(BALL_COLOURS)) for marker in self._ball(ball, trail)]
            for ball, (corners_m,) in targets_m(self._settings.task, self._box, steps[-1:]).items():
                markers.append(
                    self._marker("targets", ball, Marker.LINE_STRIP, BALL_COLOURS[ball], (0.003, 0, 0))
                )
                markers[-1].points = _points(outline_m(corners_m))
            last = steps[-1]
            state = f"reward {last['reward']:.2f}" if last["phase"] == Phase.ACTIVE else "resetting"
            text = f"episode {last['episode']}: {'ended' if last['end'] else state}"
            markers.append(self._text("reward", text, self._box.height_m + 0.04))
        return MarkerArray(markers=markers)

    def _jets(self, openings: ArrayLike) -> Marker:
        lengths_m = np.nan_to_num(openings) * JET_LENGTH * self._box.height_m
        jets = self._marker("jets", 0, Marker.TRIANGLE_LIST, JET_COLOUR, (1, 1, 1), alpha=0.5)
        jets.points = _points(
            [
                (x_m + side * JET_SPREAD * length_m, abs(side) * length_m)
                for x_m, length_m in zip(self._box.nozzles_m, lengths_m, strict=True)
                for side in (0, 1, -1)
            ]
        )
        return jets

    def _ball(self, ball: int, steps: Steps) -> list[Marker]:
        """A ball that is not seen stays, faint, where it last was."""
        colour, size_m, seen = BALL_COLOURS[ball], 2 * self._box.ball_radius_m, steps["seen"][:, ball]
        sphere = self._marker("balls", ball, Marker.SPHERE, colour, (size_m,) * 3, 1.0 if seen[-1] else 0.25)
        (sphere.pose.position,) = _points(steps["position_m"][-1:, ball])
        trail = self._marker("trails", ball, Marker.LINE_STRIP, colour, (0.004, 0, 0), alpha=0.6)
        trail.points = _points(steps["position_m"][seen, ball])
        trail.action = Marker.ADD if len(trail.points) > 1 else Marker.DELETE
        return [sphere, trail]

    def _text(self, name: str, text: str, y_m: float) -> Marker:
        marker = self._marker(name, 0, Marker.TEXT_VIEW_FACING, "#ffffff", (0.012, 0, 0.03))  # x is a space
        marker.text, marker.pose.position = text, Point(x=self._box.width_m / 2, y=y_m)
        return marker

    def _marker(
        self, name: str, number: int, kind: int, colour: str, scale: tuple[float, ...], alpha: float = 1.0
    ) -> Marker:
        marker = Marker(ns=name, id=number, type=kind)
        marker.header.frame_id = frame_id(self._settings, "box")
        marker.scale.x, marker.scale.y, marker.scale.z = map(float, scale)
        red, green, blue = (level / 255 for level in getrgb(colour))
        marker.color = ColorRGBA(r=red, g=green, b=blue, a=alpha)
        return marker


def _points(points_m: ArrayLike) -> list[Point]:
    return [Point(x=x, y=y) for x, y in np.asarray(points_m, float).tolist()]
