"""The node `pressure_sensor`: scales and checks the transmitter's raw reading."""

from bof_msgs.msg import AnalogInput, Supply
from rclpy.time import Time
from sensor_msgs.msg import FluidPressure

from bof_core.ros import ERROR, NEWEST, OK, WARN, Health, RigNode, run_node
from bof_driver.supply import INVALID, SupplyCheck


class PressureSensor(RigNode):
    def __init__(self) -> None:
        super().__init__("pressure_sensor")
        self._check = SupplyCheck(self.rig.pressure)
        self._latest: Supply | None = None
        self._supply = self.create_publisher(Supply, "supply", NEWEST)
        self._pressure = self.create_publisher(FluidPressure, "pressure", NEWEST)
        self.subscribe(AnalogInput, "analog_input", self._on_input)

    def _on_input(self, reading: AnalogInput) -> None:
        fault = self._check.update(
            reading.stamp_ns, reading.value, reading.status, sum(reading.openings.tolist())
        )
        pressure_pa = self.rig.pressure.absolute_pa(reading.value)
        self._latest = Supply(
            run_id=self.run_id, stamp_ns=reading.stamp_ns, pressure_pa=pressure_pa, fault=fault
        )
        self._supply.publish(self._latest)
        if self._pressure.get_subscription_count() and not reading.status & INVALID:
            message = FluidPressure(fluid_pressure=pressure_pa)
            message.header.stamp = Time(nanoseconds=reading.stamp_ns).to_msg()
            self._pressure.publish(message)

    def health(self) -> Health:
        if self._latest is None:
            return Health(WARN, "waiting for a reading")
        fault = self._latest.fault
        return Health(
            ERROR if fault else OK, fault or "running", {"pressure_pa": round(self._latest.pressure_pa)}
        )


def main() -> None:
    run_node(PressureSensor)


if __name__ == "__main__":
    main()
