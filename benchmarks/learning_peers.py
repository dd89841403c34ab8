"""The learners that benchmarks/learning.py compares. Each has `advance(steps)` and `act(observations)`."""

import tempfile
from pathlib import Path

import gymnasium
import numpy as np
import torch

from bof_agent.features import KERNELS, STATE
from bof_agent.frames import CLOSED_BIAS, FIXED_GAIN, KERNEL_GAIN, FramesActor
from bof_agent.presets import PRESETS, load_preset
from bof_agent.training import Training
from bof_bringup.twin_training import TwinRun
from bof_core.rig import VALVES
from bof_core.run import RunFolder, RunSettings
from bof_sim.env import TwinEnv

DEFAULT = PRESETS["default"]
TUNING = (1e-3, 0.002)
"""The peers' learning rate and first entropy coefficient."""


class Ours:
    def __init__(self, preset_name, task, rig, seed, prior=(), **changes):
        self._folder = tempfile.TemporaryDirectory()
        settings = RunSettings(
            task=task, rig=rig, rig_kind="twin", seed=seed, preset=preset_name, prior=prior
        )
        preset = load_preset(preset_name, task).model_copy(update=changes)
        self._training = Training(settings, RunFolder(Path(self._folder.name)), preset)
        while self._training.due:  # for the prior
            self._training.update()
        self._run = TwinRun(settings, self._training, lambda steps: None)
        self.advance = self._run.advance

    def act(self, observations):
        return self._run.policy.act(observations, explore=False)

    def close(self):
        self._training.close()
        self._folder.cleanup()


class Sb3:
    """The library's networks and batch, with our horizon, n-step returns and ratio of updates.

    Its learning rate and first entropy coefficient are the best of `learning.py tune`.
    """

    def __init__(self, algorithm, task, rig, seed, policy="MlpPolicy", tuning=TUNING, **policy_kwargs):
        import stable_baselines3

        if algorithm == "SAC":
            cls = stable_baselines3.SAC
        else:
            import sb3_contrib

            cls = getattr(sb3_contrib, algorithm)
        if algorithm == "CrossQ":  # its own default, 1024 wide, takes ten times as long
            policy_kwargs["net_arch"] = [256, 256]
        self.model = cls(
            policy,
            TwinEnv(task, rig),
            learning_rate=tuning[0],
            gamma=DEFAULT.discount,
            n_steps=DEFAULT.n_step,
            learning_starts=DEFAULT.warmup_steps,
            train_freq=10,
            gradient_steps=round(10 * DEFAULT.updates_per_step),
            ent_coef=f"auto_{tuning[1]}",
            buffer_size=300_000,
            policy_kwargs=policy_kwargs,
            seed=seed,
            device="cpu",
        )

    def advance(self, steps):
        self.model.learn(steps, reset_num_timesteps=False)

    def act(self, observations):
        return self.model.predict(observations, deterministic=True)[0]

    def close(self):
        self.model.env.close()


def sac_with_kernels(task, rig, seed):
    """SB3's SAC with our features, its mean a mix of our kernels, and its critics looking through them."""
    from stable_baselines3.common.policies import ContinuousCritic
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from stable_baselines3.sac.policies import Actor, SACPolicy

    encode = FramesActor(rig, load_preset("default", task).architecture).encode

    def split(observations):
        features = encode(observations.float())
        return features[:, :STATE], features[:, -KERNELS * VALVES :].view(-1, KERNELS, VALVES)

    class KernelActor(Actor):
        def __init__(self, **arguments):
            super().__init__(**arguments | {"features_dim": STATE})
            self.mix = torch.nn.Linear(self.net_arch[-1], KERNELS)

        def get_action_dist_params(self, observations):
            state, kernels = split(observations)
            latent = self.latent_pi(state)
            mean = KERNEL_GAIN * (self.mix(latent)[:, None] @ kernels)[:, 0] + FIXED_GAIN * self.mu(latent)
            return mean + np.arctanh(CLOSED_BIAS), self.log_std(latent).clamp(-20, 2), {}

    class KernelCritic(ContinuousCritic):
        def __init__(self, **arguments):
            super().__init__(
                **arguments
                | {"features_dim": STATE, "action_space": gymnasium.spaces.Box(0, 1, (KERNELS + 1,))}
            )

        def forward(self, observations, actions):
            (state, kernels), openings = split(observations), (actions + 1) / 2
            felt = (kernels @ openings.square()[..., None])[..., 0]
            inputs = torch.cat([state, felt, openings.sum(1, True) / 4], 1)
            return tuple(network(inputs) for network in self.q_networks)

    class KernelPolicy(SACPolicy):
        def make_actor(self, features_extractor: BaseFeaturesExtractor | None = None):
            return KernelActor(**self._update_features_extractor(self.actor_kwargs, features_extractor))

        def make_critic(self, features_extractor: BaseFeaturesExtractor | None = None):
            return KernelCritic(**self._update_features_extractor(self.critic_kwargs, features_extractor))

    return Sb3("SAC", task, rig, seed, KernelPolicy)


LEARNERS = {
    "default": lambda *run: Ours("default", *run),
    "paper": lambda *run: Ours("paper", *run, updates_per_step=DEFAULT.updates_per_step),
    "sac": lambda *run: Sb3("SAC", *run),
    "tqc": lambda *run: Sb3("TQC", *run),
    "crossq": lambda *run: Sb3("CrossQ", *run),
    "sac-kernels": sac_with_kernels,
    "default-recorded": lambda *run: Ours("default", *run, imagined=False),
}
