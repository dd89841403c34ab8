import sys
from contextlib import closing

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bof_agent import features
from bof_agent.frames import new_actor
from bof_agent.optimiser import Adam
from bof_agent.policy import load_policy
from bof_agent.presets import Architecture, load_preset
from bof_agent.training import Training
from bof_agent.weights import WeightsInbox
from bof_core import observation
from bof_core.bag import BagWriter
from bof_core.errors import BofError
from bof_core.rig import Rig
from bof_core.run import RunFolder, RunSettings
from bof_core.steps import STEP, End, Phase
from bof_core.task import load_task

torch.set_num_threads(1)
SETTINGS = RunSettings(task=load_task("hover"), run_id=1)
TASK, RIG = SETTINGS.task, SETTINGS.rig
OBSERVATIONS = np.random.default_rng(0).uniform(-1, 1, (20, observation.SIZE)).astype(np.float32)


def recorded(count, length=10):
    """Episodes of `length` actions, each 0 or 1, with the orange ball at half height."""
    rng, steps = np.random.default_rng(0), np.zeros(count * (length + 1), STEP)
    steps["sequence"] = np.arange(len(steps))
    steps["episode"], steps["step"] = np.divmod(steps["sequence"], length + 1)
    steps["run_id"], steps["phase"], steps["seen"], steps["pressure_pa"] = 1, Phase.ACTIVE, True, 5e5
    steps["position_m"], steps["action"] = 0.35, rng.integers(2, size=(len(steps), 9))
    steps["end"][length :: length + 1] = End.TIME_LIMIT
    return steps


@pytest.fixture
def start(tmp_path):
    """start(folder name, ...) is a Training with small batches."""
    trainings = []

    def start(name="run", settings=SETTINGS, **changes):
        small = {"batch_size": 16, "warmup_steps": 10, "replay_capacity": 1000, "updates_per_draw": 5}
        preset = load_preset(settings.preset, settings.task).model_copy(update=small | changes)
        (tmp_path / name).mkdir(exist_ok=True)
        trainings.append(Training(settings, RunFolder(tmp_path / name), preset))
        return trainings[-1]

    yield start
    for training in trainings:
        training.close()


def feed(training, steps):
    training.add(steps)
    while training.due:
        training.update()
    return training


@pytest.mark.parametrize(("n_step", "imagined"), [(1, False), (3, False), (5, False), (1, True), (3, True)])
def test_a_constant_reward_is_worth_r_over_one_minus_gamma_despite_time_limits(start, n_step, imagined):
    training = start(n_step=n_step, discount=0.75, updates_per_step=1, target_period=5, imagined=imagined)
    assert feed(training, recorded(70, length=4)).stats()["q"] == pytest.approx(0.5 / 0.25, rel=0.03)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_actions_of_exactly_0_or_1_keep_gradients_finite(start, preset):
    stats = feed(start(settings=SETTINGS.model_copy(update={"preset": preset})), recorded(4)).stats()
    assert stats["updates"] >= 10
    assert stats["skipped_updates"] == 0
    assert np.isfinite(list(stats.values())).all()


def test_it_holds_its_ratio_and_takes_each_step_once(start):
    steps, other = recorded(4), recorded(2)
    other["run_id"] = 2
    training = start()
    for part in (steps[:30], other[:5], steps[20:], other, steps[:0]):
        feed(training, part)
    assert [training.stats()[name] for name in ("steps", "rig_steps", "updates")] == [60, 66, 30]
    assert training.replay.transitions == 60


def test_a_resumed_run_goes_on_exactly_and_takes_newer_steps_from_its_bag(start):
    steps, cut = recorded(8), start("cut")
    whole = feed(feed(start("whole"), steps[:44]), steps[44:])
    feed(cut, steps[:44]).save()
    with BagWriter(cut.folder.bag, SETTINGS) as writer:
        writer.add_steps(steps)
    resumed = feed(start("cut"), steps[:0])
    assert resumed.stats() == whole.stats()
    assert resumed.weights() == whole.weights()
    for name, tensor in whole.source.state().items():
        assert torch.equal(resumed.source.state()[name], tensor), name


def test_weights_that_are_not_finite_are_never_saved_or_sent(start):
    training = feed(start(), recorded(2))
    training.save()
    saved = training.folder.checkpoint.read_bytes(), training.folder.policy.read_bytes()
    training.learner.state()["average"][0] = torch.nan
    for call in (training.weights, training.save):
        with pytest.raises(BofError, match="not finite"):
            call()
    assert saved == (training.folder.checkpoint.read_bytes(), training.folder.policy.read_bytes())


def test_a_record_that_is_not_finite_spoils_no_weights(start):
    steps = recorded(3)
    steps["pressure_pa"][5] = np.nan
    training = feed(start(), steps)
    assert training.stats()["skipped_updates"] > 0
    assert np.isfinite(load_policy(training.weights(), TASK, RIG).act(OBSERVATIONS, False)).all()


def test_scores_and_losses_reach_tensorboard(start):
    with closing(feed(start(), recorded(3))) as training:
        pass
    events = EventAccumulator(str(training.folder.metrics)).Reload()
    assert [event.value for event in events.Scalars("episode/mean_reward")] == pytest.approx([0.5] * 3)
    assert events.Scalars("learner/critic_loss")


def test_a_saved_policy_gives_the_same_actions_and_can_be_trained_further(start):
    training = feed(start(), recorded(4))
    training.save()
    actor = training.learner.averaged_actor
    trained = (actor(actor.encode(torch.from_numpy(OBSERVATIONS))).mean.clamp(-1, 1).numpy() + 1) / 2
    further = start("further", SETTINGS.model_copy(update={"policies": (str(training.folder.path),)}))
    for source in (training.folder.path, str(training.folder.policy), feed(further, recorded(2)).weights()):
        np.testing.assert_array_equal(load_policy(source, TASK, RIG).act(OBSERVATIONS, False), trained)
    assert load_policy(further.weights(), TASK, RIG).version == 30


def test_a_policy_that_does_not_fit_is_refused_with_the_cause(start, monkeypatch):
    content = start().weights()
    for source, task, rig, cause in [
        (content, load_task("reach"), RIG, "'reach' has a goal"),
        (content, TASK, Rig(control={"rate_hz": 30}), "control rate"),
        (content, TASK, Rig(box={"width_m": 0.9}), "width_m is 0.7, not 0.9"),
        (content[:-9], TASK, RIG, "damaged"),
        (b"", TASK, RIG, "not a policy"),
        ("absent", TASK, RIG, "no such policy"),
    ]:
        with pytest.raises(BofError, match=cause):
            load_policy(source, task, rig)
    monkeypatch.setitem(observation.LAYOUT, "action", (3, 9))
    with pytest.raises(BofError, match="observation layout"):
        load_policy(content, TASK, RIG)


def test_exploration_covers_all_openings_and_goes_on_across_new_weights(start):
    content = start(architecture=Architecture(initial_std=1.0)).weights()

    def explore(swap):
        policy, actions = load_policy(content, TASK, RIG), []
        policy.reset(7)
        for step in range(200):
            if swap and step == 100:
                policy.take(content)
            actions.append(policy.act(OBSERVATIONS[0], True))
        return np.array(actions)

    actions = explore(swap=False)
    assert actions.dtype == np.float32
    assert (actions.min(0) == 0).all() and (actions.max(0) == 1).all()
    np.testing.assert_array_equal(explore(swap=True), actions)


def test_only_the_newest_weights_are_kept_for_the_policy(start):
    training = start()
    first, second, newest = (feed(training, recorded(count)).weights() for count in (0, 2, 4))
    policies = []
    inbox = WeightsInbox(SETTINGS, training.folder, policies)
    inbox.put(first, 0)
    references = sys.getrefcount(second)
    inbox.put(second, 50)
    inbox.put(newest, 100)
    assert sys.getrefcount(second) == references
    inbox.adopt_due(100)
    assert [policy.version for policy in policies] == [20]


def test_kernels_move_with_their_ball():
    observations = np.zeros((2, observation.SIZE), np.float32)
    observations[1, observation.SLICES["position"]][::6] = 2 * 2 / 9  # orange, two nozzles to the right
    encoded = new_actor(RIG, Architecture()).encode(torch.from_numpy(observations))
    here, there = encoded[:, -features.KERNELS * 9 :].reshape(2, 3, -1, 9).numpy()
    assert here[0, 2].argmax() == 4
    np.testing.assert_allclose(there[0, :, 2:], here[0, :, :-2], atol=1e-5)
    np.testing.assert_array_equal(there[1:], here[1:])


def test_the_optimiser_is_adam():
    start, gradients = torch.randn(5, generator=torch.Generator().manual_seed(0)), torch.eye(5) + 0.3
    ours = Adam([start.clone().requires_grad_()], 0.1)
    mean = square = torch.zeros(5)
    for count, gradient in enumerate(gradients, 1):
        ours.step([gradient])
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        start = start - 0.1 * mean / (1 - 0.9**count) / (square / (1 - 0.999**count)).sqrt()
    torch.testing.assert_close(ours.parameters[0].detach(), start)
