"""The policy node's end of the learner's weights."""

import time

from bof_agent.control import WEIGHTS_EVERY
from bof_agent.policy import Policy, load_policy
from bof_core.errors import BofError
from bof_core.files import write_atomically
from bof_core.run import RunFolder, RunSettings


class WeightsInbox:
    """Keeps only the newest weights, until there is a good moment to swap them into `policies[0]`."""

    def __init__(self, settings: RunSettings, folder: RunFolder, policies: list[Policy]) -> None:
        self._settings, self._folder, self._policies = settings, folder, policies
        self._waiting = self._adopted = b""
        self._steps, self._adopted_s = -1, time.monotonic()
        self.refusal = ""
        if settings.peers:  # the rig need not wait for a learner that may be out of reach
            known = [folder.policy] if folder.policy.exists() else settings.policies
            policies += [load_policy(source, settings.task, settings.rig) for source in known]

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._adopted_s

    @property
    def limit(self) -> int:
        """A lockstep clock may run until just before the weights after the newest are due."""
        return self._steps + 2 * WEIGHTS_EVERY - 1 if self._steps >= 0 else 0

    def put(self, content: bytes, steps: int) -> None:
        if self._settings.lockstep and steps <= self._steps:
            return  # from a restarted learner that is catching up
        self._waiting, self._steps = content, steps
        if not self._policies:
            self._adopt()

    def adopt_due(self, steps: int) -> None:
        """In lockstep, weights are due at a step that no timing can move."""
        if self._waiting and (not self._settings.lockstep or steps >= self._steps + WEIGHTS_EVERY):
            self._adopt()

    def close(self) -> None:
        if self._settings.peers and self._adopted:  # a local learner saves the policy itself
            write_atomically(self._folder.policy, self._adopted)

    def _adopt(self) -> None:
        """Weights that do not fit are refused, and the rig goes on with those that it has."""
        content, self._waiting = self._waiting, b""
        try:
            if self._policies:
                self._policies[0].take(content)
            else:
                self._policies.append(load_policy(content, self._settings.task, self._settings.rig))
        except BofError as error:
            self.refusal = f"refused the learner's weights: {error}"
        else:
            self._adopted, self._adopted_s, self.refusal = content, time.monotonic(), ""
