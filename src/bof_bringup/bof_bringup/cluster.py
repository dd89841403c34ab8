"""Runs jobs in parallel on Ray: privately on this machine, or on a cluster that is already up."""

import contextlib
import logging
import os
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar
from unittest import mock

from bof_core.errors import BofError

RETRIES = 3
"""How often a job is started again after its worker has died."""

Job = TypeVar("Job")
Result = TypeVar("Result")


def in_parallel(
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    address: str | None = None,
    workers: int | None = None,
) -> Iterator[tuple[Job, Result | BofError]]:
    """Each job with its result or failure, as they end. A job gets one core, and must be able to resume."""
    with contextlib.redirect_stdout(sys.stderr), _connected(address, workers) as ray:  # Ray prints its news
        remote = ray.remote(num_cpus=1, max_retries=RETRIES)(function)
        waiting = {remote.remote(job): job for job in jobs}
        while waiting:
            (ended,), _ = ray.wait(list(waiting))
            try:
                result = ray.get(ended)
            except ray.exceptions.RayError as error:
                result = BofError(str(getattr(error, "cause", error)))
            yield waiting.pop(ended), result


@contextlib.contextmanager
def _connected(address: str | None, workers: int | None) -> Iterator[Any]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        os.environ.update(
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # despite its name, it keeps Ray on loopback on Linux
            RAY_AUTH_MODE="token",  # a Ray port runs any code that it is sent
            RAY_AUTH_TOKEN=secrets.token_hex(32),
        )
    import ray
    from ray._private.node import Node

    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if address is None:
        # With no dashboard, that server only probes cloud metadata services and reports the opt-out.
        with mock.patch.object(Node, "start_api_server"):
            ray.init("local", num_cpus=workers, include_dashboard=False, object_store_memory=2**27, **quiet)
    else:
        try:
            ray.init(address, **quiet)
        except (ConnectionError, ValueError) as error:
            raise BofError(f"no Ray cluster answers at {address}: {str(error).splitlines()[0]}") from error
    try:
        yield ray
    finally:
        ray.shutdown()
