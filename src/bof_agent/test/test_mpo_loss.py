import json
from pathlib import Path

import numpy as np
import torch

from bof_agent.mpo_loss import mpo_loss
from bof_agent.networks import Gaussian
from bof_agent.presets import Epsilons


def test_loss_and_gradients_match_acme():
    reference = json.loads((Path(__file__).parent / "mpo_loss_reference.json").read_text())
    x = {
        name: torch.tensor(value, dtype=torch.float64, requires_grad=name in reference["gradients"])
        for name, value in reference["inputs"].items()
    }
    duals = [x[f"raw_{name}"] for name in ("temperature", "penalty_temperature", "alpha_mean", "alpha_std")]
    loss, _ = mpo_loss(
        Gaussian(x["online_mean"], x["online_std"]),
        Gaussian(x["target_mean"], x["target_std"]),
        x["actions"],
        x["q"],
        torch.cat(duals),
        Epsilons(**reference["epsilon"]),
    )
    loss.backward()
    assert abs(loss.item() - reference["loss"]) < 1e-9
    for name, gradient in reference["gradients"].items():
        np.testing.assert_allclose(x[name].grad, gradient, rtol=0, atol=1e-9, err_msg=name)
