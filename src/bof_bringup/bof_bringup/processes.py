"""A node of the plan as a child process."""

import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterable

from bof_bringup.plan import NodeSpec
from bof_core.run import RunFolder


class NodeProcess:
    def __init__(
        self, spec: NodeSpec, namespace: str, folder: RunFolder, environment: dict[str, str]
    ) -> None:
        self.spec, self.log = spec, folder.logs / f"{spec.name}.log"
        self._environment = environment | spec.environment | {"ROS_LOG_DIR": str(folder.logs.resolve())}
        # -P: a folder of the user's that is named like a package must not shadow it.
        self._command = [sys.executable, "-P", "-m", f"{spec.package}.{spec.executable}_node", "--ros-args"]
        self._command += [
            "--disable-external-lib-logs",
            "-r",
            f"__node:={spec.name}",
            "-r",
            f"__ns:={namespace or '/'}",
        ]
        for name, value in spec.parameters.items():  # quoted, so that YAML keeps it a string
            self._command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        self.starts = 0
        folder.logs.mkdir(exist_ok=True)
        self.start()

    def start(self) -> None:
        """In its own process group: Ctrl-C reaches only the launcher, which ends the nodes in order."""
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        self.starts += 1

    def cause(self) -> str:
        """Why it ended, with its name."""
        code = self.process.returncode
        if code < 0 or code - 128 in signal.valid_signals():
            number = -code if code < 0 else code - 128
            return f"the {self.spec.name} node was ended by {signal.Signals(number).name}"
        if code == 0:
            return f"the {self.spec.name} node was interrupted"
        last_line = self.log.read_text(errors="replace").strip().rpartition("\n")[2].removeprefix("Error: ")
        return f"the {self.spec.name} node failed: {last_line} (see {self.log})"


def end(nodes: Iterable[NodeProcess], patience_s: float) -> None:
    """Interrupts the nodes together, and kills those that have not ended in time."""
    processes = [node.process for node in nodes]
    for process in processes:
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGCONT)
    deadline = time.monotonic() + patience_s
    for process in processes:
        try:
            process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
