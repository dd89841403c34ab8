"""Calls one of the graph's services, where `ros2 service call` is not installed."""

import sys

import rclpy
from rclpy.executors import Executor
from rclpy.node import Node
from std_srvs.srv import Trigger

from bof_core.errors import BofError
from bof_core.ros import confine_to_loopback

PATIENCE_S = 10.0


def trigger(node: Node, service: str, executor: Executor | None = None) -> str:
    """Returns the answer's message, or raises it if the call was refused."""
    client = node.create_client(Trigger, service)
    try:
        if not client.wait_for_service(PATIENCE_S):
            raise BofError(f"no run offers {client.service_name}")
        future = client.call_async(Trigger.Request())
        rclpy.spin_until_future_complete(node, future, executor, PATIENCE_S)
    finally:
        node.destroy_client(client)
    if (response := future.result()) is None or not response.success:
        raise BofError(response.message if response else f"{service} did not answer")
    return response.message


if __name__ == "__main__":
    confine_to_loopback()
    rclpy.init()
    try:
        print(trigger(rclpy.create_node("bof_episode"), sys.argv[1]))
    except BofError as error:
        sys.exit(f"Error: {error}")
