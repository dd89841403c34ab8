"""The camera's settings, and the calibration that `bof calibrate` writes."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from bof_core.yamlfile import Section

MAX_SIDE_PX = 16_384
LANDMARK_CELLS = 16

Side = Annotated[int, Field(ge=64, le=MAX_SIDE_PX)]
Coordinate = Annotated[float, Field(ge=-MAX_SIDE_PX, le=2 * MAX_SIDE_PX)]
Pixel = tuple[Coordinate, Coordinate]
Level = Annotated[int, Field(ge=0, le=255)]
Colour = tuple[Level, Level, Level]
Ratio = Annotated[float, Field(ge=0.25, le=15.98)]


class Camera(Section):
    serial: str = Field("", coerce_numbers_to_str=True)
    """The Basler camera's serial number. Left out, there must be exactly one camera."""
    topic: str = Field("", pattern=r"^(/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*)?$")
    """A sensor_msgs/Image topic that the hardware rig reads in place of a Basler camera."""
    width_px: Side = 1920
    height_px: Side = 1200
    exposure_s: float = Field(0.002, ge=0.00005, le=0.02)
    gain: float = Field(0.0, ge=0, le=1)
    """From the camera's lowest gain to its highest."""
    white_balance: tuple[Ratio, Ratio, Ratio] | None = None
    """The gains of red, green and blue. Left out, they are fixed at the factory's."""
    max_drift_m: float = Field(0.003, ge=0.001, le=0.05)
    """The run pauses when the box has moved this far in the picture since the calibration."""
    preview_hz: float = Field(5.0, gt=0, le=30)
    """The highest rate of camera/image_raw."""
    preview_width_px: Side = 480
    """camera/image_raw is reduced to at most this width."""


class Colours(Section):
    """Each ball's red, green and blue, as the camera sees them."""

    orange: Colour = (240, 125, 25)
    purple: Colour = (140, 60, 190)
    green: Colour = (50, 175, 75)

    @field_validator("*")
    @classmethod
    def _is_not_grey(cls, colour: Colour) -> Colour:
        if max(colour) - min(colour) < 8:
            raise ValueError("too grey to be told from the box")
        return colour


class Lens(Section):
    """The pinhole and distortion of a camera_info file."""

    focal_px: tuple[Annotated[float, Field(gt=0)], Annotated[float, Field(gt=0)]]
    centre_px: Pixel
    distortion: tuple[float, ...] = Field((), max_length=8)
    """k1, k2, p1, p2, k3 (plumb_bob), then k4, k5, k6 (rational_polynomial)."""


class Landmark(Section):
    """A small picture of a fixed part of the rig, by which a moved camera is noticed."""

    origin_px: tuple[Annotated[int, Field(ge=0)], Annotated[int, Field(ge=0)]]
    cell_px: int = Field(ge=1, le=256)
    grey: str = Field(pattern=rf"^[0-9a-f]{{{2 * LANDMARK_CELLS**2}}}$")
    """The cells' brightness, row by row, in hexadecimal."""


class Calibration(Section):
    format_version: Literal[1] = 1
    size_px: tuple[Side, Side] = (1920, 1200)
    """Width and height of the frames that it holds for."""
    corners_px: tuple[Pixel, Pixel, Pixel, Pixel]
    """The box's inner corners, (u, v): bottom left, bottom right, top right, top left."""
    colours: Colours = Colours()
    lens: Lens | None = None
    landmarks: tuple[Landmark, ...] = Field((), max_length=32)

    @model_validator(mode="after")
    def _corners_go_round_the_box(self) -> Self:
        points = [complex(*corner) for corner in self.corners_px]
        sides = [points[i] - points[i - 1] for i in range(4)]
        turns = [(sides[i - 1].conjugate() * sides[i]).imag for i in range(4)]
        if max(turns) > -100:  # v points down, so this order turns the negative way
            raise ValueError(
                "the corners must be bottom left, bottom right, top right, top left, in that order"
            )
        return self
