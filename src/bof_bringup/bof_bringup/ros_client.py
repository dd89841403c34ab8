"""A node beside a running graph, for programs that have a main loop of their own.

As a script it calls one of the graph's services, where `ros2 service call` is not installed.
"""

import contextlib
import sys
import threading

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from bof_core.errors import BofError
from bof_core.network import confine_to_loopback

PATIENCE_S = 10.0


class Client:
    """Callbacks of `node` run on a thread in the background."""

    def __init__(self, name: str, namespace: str = "") -> None:
        confine_to_loopback()
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node(name, namespace=namespace, context=self._context)
        self._services = {
            service: self.node.create_client(Trigger, service)
            for service in ("episode/start", "episode/pause", "estop/set", "estop/clear")
        }
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._thread = threading.Thread(target=self._executor.spin, daemon=True)
        self._thread.start()

    def call(self, service: str) -> str:
        """Returns the answer's message, or raises it if the call was refused."""
        client = self._services[service]
        if not client.wait_for_service(PATIENCE_S):
            raise BofError(f"no run offers {client.service_name}")
        response = client.call(Trigger.Request(), timeout_sec=PATIENCE_S)
        if response is None or not response.success:
            raise BofError(response.message if response else f"{client.service_name} did not answer")
        return response.message

    def close(self) -> None:
        if self._context.ok():
            self._executor.shutdown()
            self._thread.join()
            self.node.destroy_node()
            self._context.shutdown()


if __name__ == "__main__":
    with contextlib.closing(Client("bof_episode", sys.argv[1])) as caller:
        try:
            print(caller.call(sys.argv[2]))
        except BofError as error:
            sys.exit(f"Error: {error}")
