"""The process that stands for the physical rig: terminals on a veth pair, valves, and the twin behind them.

`bof_sim.emulated.Emulator` starts it in a network namespace of its own.
"""

import json
import os
import select
import signal
import socket
import struct
import sys
import time
from typing import Any

from pyroute2 import IPRoute

from bof_core.rig import Rig
from bof_core.rig.bus import ATMOSPHERE_PA
from bof_sim.emulated import INTERFACE, MAX_MESSAGE, is_own
from bof_sim.terminals.controller import Terminal
from bof_sim.terminals.rail import Rail
from bof_sim.terminals.switches import Switches
from bof_sim.twin import Twin

STEP_NS = 5_000_000
_ETHERCAT, _SO_TIMESTAMPNS, _FAR_END = 0x88A4, 35, "bof-terminals"


class World:
    """Runs in real time. The camera's delay is whatever the real pipeline takes."""

    def __init__(self, rig: Rig, seed: int, switches: Switches) -> None:
        self.rig, self.rail = rig, Rail(rig, switches)
        fine = {
            "control": rig.control.model_copy(update={"rate_hz": 1e9 / STEP_NS}),
            "twin": rig.twin.model_copy(update={"camera_delay_s": 0.0}),
        }
        self._twin = Twin(rig.model_copy(update=fine), seed)
        self._gauge_pa = rig.pressure.supply_gauge_pa
        self._step()  # compiles the model before the clock starts
        self.stepped_ns = time.monotonic_ns()

    def advance(self, now_ns: int) -> None:
        while self.stepped_ns + STEP_NS <= now_ns:
            self.stepped_ns += STEP_NS
            self.rail.advance(self.stepped_ns)
            self._step()

    def _step(self) -> None:
        valves, switches = self.rig.valves, self.rail.switches
        catalogue_a, openings = valves.catalogue_dead_band_a(self._gauge_pa), []
        for valve, current_a in enumerate(self.rail.currents_a, 1):
            dead_band_a = catalogue_a + switches.dead_band_shifts_a.get(valve, 0)
            share = max(current_a - dead_band_a, 0) / max(valves.rated_current_a - dead_band_a, 1e-6)
            openings.append(min(share, 1))
        self._twin.step(openings)
        self._view = self._twin.view()
        self._gauge_pa = (self._view.pressure_pa - ATMOSPHERE_PA) * switches.pressure_gain
        self.rail.measure(self._gauge_pa / self.rig.pressure.full_scale_gauge_pa)

    def view(self) -> dict[str, Any]:
        return {
            "steady_ns": self.stepped_ns,
            "position_m": self._view.position_m.tolist(),
            "velocity_m_s": self._view.velocity_m_s.tolist(),
            "visible": self._view.visible.tolist(),
            "pressure_pa": self._view.pressure_pa,
        }

    def probe(self) -> dict[str, Any]:
        rail = self.rail
        processors = [terminal for terminal in rail.terminals if isinstance(terminal, Terminal)]
        return {
            "currents_a": rail.currents_a,
            "peak_a": rail.peak_a,
            "changes": list(rail.changes),
            "cycles": list(rail.cycles),
            "states": [terminal.state for terminal in rail.terminals],
            "watchdog_trips": sum(terminal.watchdog_trips for terminal in processors),
            "settings": {
                f"{terminal.place}:{index:04x}:{subindex:02x}": terminal.number(index, subindex)
                for terminal in processors
                for index, subindex in terminal.objects
                if index >> 12 == 8
            },
        }


class Server:
    def __init__(self, listener: socket.socket, owner: socket.socket) -> None:
        with IPRoute() as route:
            route.link("add", ifname=INTERFACE, peer=_FAR_END, kind="veth")
            for name in (INTERFACE, _FAR_END):
                route.link("set", ifname=name, state="up")
        self._wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self._wire.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self._wire.bind((_FAR_END, _ETHERCAT))
        self._listener, self._clients, self._owner = listener, [owner], owner
        self._world: World | None = None  # the owner's first request builds it

    def run(self) -> None:
        """Serves until the owner is gone."""
        self._serve(self._owner)
        self._listener.listen()  # only now, so that nobody who finds it has to wait
        while self._world and self._owner in self._clients:
            wait_s = max(self._world.stepped_ns + STEP_NS - time.monotonic_ns(), 0) * 1e-9
            ready = select.select([self._wire, self._listener, *self._clients], [], [], wait_s)[0]
            now_ns = time.monotonic_ns()
            self._pass_frames(self._world)
            self._world.advance(now_ns)
            for source in ready:
                if source is self._listener:
                    client = source.accept()[0]
                    self._clients.append(client) if is_own(client) else client.close()
                elif source is not self._wire:
                    self._serve(source)

    def _pass_frames(self, world: World) -> None:
        """Each frame acts at the time at which it came off the wire, however late this process runs."""
        for _ in range(1000):
            try:
                frame, extras, *_ = self._wire.recvmsg(1518, 64, socket.MSG_DONTWAIT)
            except BlockingIOError:
                return
            seconds, nanoseconds = struct.unpack("ll", extras[0][2])
            stamp_ns = seconds * 10**9 + nanoseconds - time.time_ns() + time.monotonic_ns()
            for reply in world.rail.replies(bytearray(frame), stamp_ns):
                self._wire.send(reply)

    def _serve(self, client: socket.socket) -> None:
        try:
            if request := client.recv(MAX_MESSAGE):
                client.send(json.dumps(self._answer(**json.loads(request))).encode(), socket.MSG_DONTWAIT)
                return
        except (ConnectionError, BlockingIOError):
            pass
        self._clients.remove(client)
        client.close()

    def _answer(self, what: str, **given: Any) -> dict[str, Any]:
        if what == "build":
            self._world = World(Rig(**given["rig"]), given["seed"], Switches(**given["switches"]))
        assert self._world
        rail, now_ns = self._world.rail, time.monotonic_ns()
        match what:
            case "view":
                return self._world.view()
            case "probe":
                return self._world.probe()
            case "switch":
                rail.switch(Switches(**rail.switches.model_dump() | given), now_ns)
            case "power_cycle":
                rail.power_cycle(given["place"], now_ns)
        return {"pid": os.getpid(), "steady_ns": now_ns}


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Server(*(socket.socket(fileno=int(descriptor)) for descriptor in sys.argv[1:])).run()


if __name__ == "__main__":
    main()
