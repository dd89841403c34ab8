"""A Basler camera through pypylon: fixed settings, the newest frame only, and reopened whenever it fails."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pypylon import genicam, pylon

from bof_core.devices import Frame
from bof_core.errors import BofError
from bof_core.rig import Rig
from bof_core.rig.camera import Camera

RETRY_S = 0.5
SILENCE_S = 1.0
"""A camera that gives no good frame for this long is reopened."""
HEARTBEAT_MS = 1000
"""After a crash, a GigE camera stays locked for this long."""
SYNCHRONISE_S = 1.0

_EMULATOR = "BaslerCamEmu"
_WAIT_MS = 200
_ENCODINGS = {
    "BayerRG8": "bayer_rggb8",
    "BayerBG8": "bayer_bggr8",
    "BayerGR8": "bayer_grbg8",
    "BayerGB8": "bayer_gbrg8",
}


@dataclass(frozen=True)
class Emulation:
    """What pylon's emulator shows in place of a scene."""

    folder: Path
    expose: Callable[[], int | None]
    """Waits briefly for the next picture, puts it in the folder, and returns its time; None if none came."""


class BaslerCamera:
    """Calls `on_frame` on a thread of its own, until it is closed."""

    def __init__(
        self, rig: Rig, on_frame: Callable[[Frame], None], emulation: Emulation | None = None
    ) -> None:
        self.problem = ""
        """Why there are no frames now."""
        self.name = ""
        self.incomplete = self.stale = self.opened = 0
        self.device: Any = None
        self._rig, self._on_frame, self._emulation = rig, on_frame, emulation
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="basler", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(5)

    def _run(self) -> None:
        while not self._closing.is_set():
            device = pylon.InstantCamera()
            try:
                device.Attach(_create_device(self._rig.camera.serial, emulated=self._emulation is not None))
                self._stream(device)
            except BofError as error:
                self.problem = str(error)
            except genicam.GenericException as error:
                self.problem = f"the camera failed: {' '.join(str(error).split(' : ')[0].split())}"
            finally:
                self.device = None
                with contextlib.suppress(genicam.GenericException):  # one that is gone cannot be told
                    device.DestroyDevice()
            self._closing.wait(RETRY_S)

    def _stream(self, device: Any) -> None:
        device.Open()
        _set(device.GetTLNodeMap(), HEARTBEAT_MS, "HeartbeatTimeout", optional=True)
        features, info = device.GetNodeMap(), device.GetDeviceInfo()
        encoding = configure(features, self._rig.camera, self._rig.control.rate_hz)
        if self._emulation:
            _show_folder(features, self._emulation.folder)
        clock = Clock(features, self._rig.camera.exposure_s)
        device.StartGrabbing(pylon.GrabStrategy_LatestImageOnly)
        self.device, self.name = device, f"{info.GetModelName()} {info.GetSerialNumber()}"
        self.opened += 1
        good_s, cause = time.monotonic(), "no frames come"
        while not self._closing.is_set():
            if device.IsCameraDeviceRemoved():
                raise BofError("the camera was disconnected")
            if time.monotonic() - good_s > SILENCE_S:
                raise BofError(cause)
            shown_ns = None
            if self._emulation:
                device.WaitForFrameTriggerReady(_WAIT_MS, pylon.TimeoutHandling_ThrowException)
                if (shown_ns := self._emulation.expose()) is None:
                    good_s = time.monotonic()
                    continue
                device.ExecuteSoftwareTrigger()
            result = device.RetrieveResult(_WAIT_MS, pylon.TimeoutHandling_Return)
            if not result.IsValid():
                if self._emulation:  # a late frame would be taken for the next one
                    raise BofError("no frames come")
                continue
            with result:
                if not result.GrabSucceeded():
                    self.incomplete += 1
                    cause = "frames arrive incomplete: check the cable, and give the camera its own port"
                    continue
                frame = Frame(
                    result.GetArray(), encoding, shown_ns or clock.exposure_ns(result.GetTimeStamp())
                )
            if time.time_ns() - frame.exposure_ns > self._rig.control.max_command_age_s * 1e9:
                self.stale += 1
                cause = "frames arrive too late: the link must run at 1 Gbit/s"
            else:
                self._on_frame(frame)
                good_s, cause, self.problem = time.monotonic(), "no frames come", ""
            clock.synchronise()


class Clock:
    """Turns the camera's timestamps into the host's time, at the middle of the exposure."""

    def __init__(self, features: Any, exposure_s: float) -> None:
        self._latch = _feature(features, "TimestampLatch", "GevTimestampControlLatch")
        self._latched = _feature(features, "TimestampLatchValue", "GevTimestampValue")
        frequency = _feature(features, "GevTimestampTickFrequency")
        self._tick_ns = 1.0 if frequency is None else 1e9 / frequency.GetValue()
        self._half_exposure_ns = round(exposure_s * 5e8)
        self._ticks = self._host_ns = 0
        self._round_trip_ns = float("inf")
        self.synchronise()

    def synchronise(self) -> None:
        """Reads both clocks together now and then, as they drift apart."""
        before_ns = time.time_ns()
        if self._latch is None or abs(before_ns - self._host_ns) < SYNCHRONISE_S * 1e9:
            return
        self._latch.Execute()
        round_trip_ns = time.time_ns() - before_ns
        self._round_trip_ns *= 1.5
        if round_trip_ns <= self._round_trip_ns:  # a reading that was held up says little
            self._ticks, self._host_ns = self._latched.GetValue(), before_ns + round_trip_ns // 2
            self._round_trip_ns = max(round_trip_ns, 1e6)

    def exposure_ns(self, ticks: int) -> int:
        if self._latch is None:  # all that is known is that the exposure is over
            return time.time_ns() - self._half_exposure_ns
        return self._host_ns + round((ticks - self._ticks) * self._tick_ns) + self._half_exposure_ns


def configure(features: Any, camera: Camera, rate_hz: float) -> str:
    """Sets a camera up from its factory settings, and returns the encoding of its frames.

    Where a feature has two names, the first is that of USB and ace 2 cameras, the second of older GigE ones.
    """
    if (load := _feature(features, "UserSetLoad")) is not None:
        _set(features, "Default", "UserSetSelector")
        load.Execute()
    for automatic in ("ExposureAuto", "GainAuto", "BalanceWhiteAuto"):
        _set(features, "Off", automatic, optional=True)
    bayer = [name for name in _ENCODINGS if name in _feature(features, "PixelFormat").GetSymbolics()]
    if not bayer:
        raise BofError("the camera offers no 8-bit Bayer format: the balls are told apart by colour")
    _set(features, bayer[0], "PixelFormat")
    for size, name, offset in (
        (camera.width_px, "Width", "OffsetX"),
        (camera.height_px, "Height", "OffsetY"),
    ):
        _set(features, 0, offset)
        spare = _feature(features, name).GetMax() - size
        _set(features, size, name)
        step = max(_feature(features, offset).GetInc(), 2)  # an odd offset would change the Bayer phase
        _set(features, spare // 2 // step * step, offset)
    _set(features, camera.exposure_s * 1e6, "ExposureTime", "ExposureTimeAbs")
    gain = _feature(features, "Gain", "GainRaw")
    lowest, highest = gain.GetMin(), gain.GetMax()
    gain.SetValue(min(type(lowest)(lowest + camera.gain * (highest - lowest)), highest))
    if camera.white_balance and _feature(features, "BalanceRatioSelector") is not None:
        for colour, ratio in zip(("Red", "Green", "Blue"), camera.white_balance, strict=True):
            _set(features, colour, "BalanceRatioSelector")
            _set(features, ratio, "BalanceRatio", "BalanceRatioAbs")
    _set(features, True, "AcquisitionFrameRateEnable")
    _set(features, rate_hz, "AcquisitionFrameRate", "AcquisitionFrameRateAbs")
    return _ENCODINGS[bayer[0]]


def _create_device(serial: str, emulated: bool) -> Any:
    factory = pylon.TlFactory.GetInstance()
    if emulated:  # its transport layer alone opens no socket; the rig file's serial is the real camera's
        os.environ["PYLON_CAMEMU"] = "1"
        return factory.CreateDevice(_emulator_layer().EnumerateDevices()[0])
    real = [info for info in factory.EnumerateDevices() if info.GetDeviceClass() != _EMULATOR]
    return factory.CreateDevice(choose(real, serial))


@functools.cache
def _emulator_layer() -> Any:
    return pylon.TlFactory.GetInstance().CreateTl(_EMULATOR)


def choose(cameras: list[Any], serial: str) -> Any:
    """The one camera that `camera.serial` means."""
    serials = [info.GetSerialNumber() for info in cameras]
    if not cameras:
        raise BofError(
            "no Basler camera answers: check its power and cable, and that it is in the port's subnet"
        )
    if serial in serials or (not serial and len(cameras) == 1):
        return cameras[serials.index(serial) if serial else 0]
    problem = f"no camera has the serial number {serial}" if serial else "there are several cameras"
    raise BofError(f"{problem}: set camera.serial to one of {', '.join(serials)}")


def _show_folder(features: Any, folder: Path) -> None:
    for name, value in [
        ("TestImageSelector", "Off"),
        ("ImageFileMode", "On"),
        ("ImageFilename", str(folder)),
        ("AcquisitionFrameRateEnable", False),
        ("TriggerSelector", "FrameStart"),
        ("TriggerMode", "On"),
        ("TriggerSource", "Software"),
    ]:
        _set(features, value, name)


def _feature(features: Any, *names: str) -> Any:
    """The first of these features that the camera has, or None."""
    for name in names:
        with contextlib.suppress(genicam.LogicalErrorException):  # how pypylon 4 says that there is none
            feature = features.GetNode(name)
            if feature.GetAccessMode() in (genicam.RO, genicam.WO, genicam.RW):
                return feature
    return None


def _set(features: Any, value: Any, *names: str, optional: bool = False) -> None:
    feature = _feature(features, *names)
    if feature is None:
        if not optional:
            raise BofError(f"the camera has no setting {' or '.join(names)}")
        return
    try:
        feature.SetValue(value)
    except genicam.OutOfRangeException as error:
        limits = f"{feature.GetMin():g} to {feature.GetMax():g}"
        limits += f", in steps of {feature.GetInc()}" if isinstance(value, int) else ""
        raise BofError(f"the camera refuses {names[0]} = {value:g}: it takes {limits}") from error
