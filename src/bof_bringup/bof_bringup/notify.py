"""Calls a user's command when a run needs a person."""

import contextlib
import os
import subprocess
import sys
import time

from bof_core.run import RunFolder

PATIENCE_S = 60.0
"""How long a fault may last, since most mend themselves."""


class Notifier:
    def __init__(self, command: str | None, folder: RunFolder) -> None:
        self._command, self._folder = command, folder
        self._trouble_s: float | None = None
        self._told = False

    def watch(self, message: str, trouble: bool, urgent: bool) -> None:
        """Follows the policy's state, and tells of each stretch of trouble once."""
        if not trouble:
            self._trouble_s, self._told = None, False
            return
        self._trouble_s = self._trouble_s or time.monotonic()
        if not self._told and (urgent or time.monotonic() - self._trouble_s > PATIENCE_S):
            self._told = True
            self.tell(message)

    def tell(self, message: str, wait_s: float = 0.0) -> None:
        """The message travels in a variable, so the shell never reads it as a command."""
        if self._command:
            variables = os.environ | {"BOF_MESSAGE": message, "BOF_RUN": str(self._folder.path)}
            process = subprocess.Popen(
                self._command, shell=True, env=variables, stdin=subprocess.DEVNULL, stdout=sys.stderr
            )
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(wait_s)
