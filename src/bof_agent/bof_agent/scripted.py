"""Hand-written controllers: the baselines that a learned policy has to beat."""

import numpy as np
from numpy.typing import NDArray

from bof_core.errors import BofError
from bof_core.observation import SLICES
from bof_core.rig import Rig


class ScriptedPolicy:
    version = 0

    def __init__(self, task_name: str, rig: Rig) -> None:
        self._rig, self._nozzles_m = rig, np.array(rig.box.nozzles_m)

    def reset(self, seed: int) -> None:
        """A script draws no noise."""

    def act(self, observation: NDArray[np.float32], explore: bool) -> NDArray[np.float32]:
        x_m = (observation[SLICES["position"]][-6] + 1) * self._rig.box.width_m / 2
        x_m += 0.05 * observation[SLICES["velocity"]][0]
        return (1.5 * np.exp(-0.5 * ((self._nozzles_m - x_m) / 0.06) ** 2)).clip(0, 1).astype(np.float32)

    def take(self, content: bytes) -> None:
        raise BofError("a script cannot learn: add --no-learn")
