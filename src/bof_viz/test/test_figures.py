"""The numbers behind the figures, and what the figures say of themselves."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from rosbags.typesys import Stores, get_typestore

from bof_core.steps import End
from bof_viz.report import curves, episode, maps, use
from bof_viz.report.runs import group_runs, load_runs


def groups_of(*paths):
    return group_runs(load_runs(paths)[0])


def test_seeds_share_a_band_and_other_settings_do_not(record, settings_for, episodes):
    runs = {
        "a": (settings_for(seed=0), [0.1, 0.3]),
        "b": (settings_for(seed=1), [0.3, 0.7]),
        "c": (settings_for(preset="paper"), [0.2]),
        "d": (settings_for("stack", rig_kind="hardware"), [0.2]),
    }
    groups = groups_of(*(record(name, s, episodes(s, scores)) for name, (s, scores) in runs.items()))
    figure = curves.reward_curve(groups)
    (plot,), (legend,) = figure.axes, figure.legends
    assert [text.get_text() for text in legend.get_texts()] == [
        "hover (preset: default), 2 runs, simulated twin",
        "hover (preset: paper), simulated twin",
        "stack, hardware",
    ]
    np.testing.assert_allclose(plot.lines[0].get_xydata(), [(20, 0.2), (40, 0.5)], atol=1e-6)
    corners = {tuple(point) for point in plot.collections[0].get_paths()[0].vertices.round(3)}
    assert corners == {(20, 0.1), (20, 0.3), (40, 0.3), (40, 0.7)}


def test_a_resumed_run_is_one_curve_without_its_cut_episode(record, settings_for, episodes):
    first, second = settings_for(), settings_for(first_episode=2)
    record("run", first, episodes(first, [0.2, 0.9]).ravel()[:-15])
    path = record("run", second, episodes(second, [0.4]))
    (group,) = groups_of(path, path / "bag")
    (run,) = group.runs
    np.testing.assert_allclose(curves.points(run), [(20, 45), (0.2, 0.4)], atol=1e-6)


def test_frozen_policies_that_took_turns_are_told_apart(record, settings_for, episodes):
    run = settings_for(learn=False, policies=("scripted", "mine"))
    steps = episodes(run, [0.8, 0.1, 0.6])
    steps["policy_index"][1] = 1
    groups = groups_of(record("run", run, steps))
    assert {group.label: len(group.runs[0].scored) for group in groups} == {
        "hover (policy: scripted)": 2,
        "hover (policy: mine)": 1,
    }


def test_steps_without_their_settings_claim_no_rig(record, settings_for, episodes):
    path = record("run", settings_for(), episodes(settings_for(), [0.5]))  # of another run id
    (run,), problems = load_runs([path])
    assert (run.source, run.scored["score"].tolist()) == ("Twin or hardware not recorded", [0.5])
    assert "default box" in problems[-1]


def test_an_offline_run_is_drawn_against_updates(record, settings_for, episodes):
    run = settings_for("hover-center")
    steps = episodes(run, [0.1, 0.3, 0.8])
    steps["policy_version"] = [[500], [500], [1000]]
    path = record("run", run, steps)
    (path / "offline.json").write_text('{"method": "crr"}')
    other = record("other", run, steps)
    (other / "offline.json").write_text('{"method": "mpo"}')
    assert [group.label[12:] for group in groups_of(path, other)] == [" (method: crr)", " (method: mpo)"]
    plot = curves.reward_curve(groups_of(path)).axes[0]
    assert plot.get_xlabel() == "Offline updates"
    np.testing.assert_allclose(plot.lines[-1].get_xydata(), [(500, 0.2), (1000, 0.8)], atol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.lists(st.floats(0, 1), min_size=1, max_size=30), min_size=1, max_size=4), st.integers(0, 9)
)
def test_a_band_holds_its_mean_and_stays_within_the_scores(runs, reach):
    lines = [
        (np.arange(len(run)) + shift / 3, curves.smoothed(np.array(run), reach))
        for shift, run in enumerate(runs)
    ]
    _, mean, low, high = curves.band(lines)
    ordered = np.broadcast_arrays(min(map(min, runs)), low, mean, high, max(map(max, runs)))
    assert (np.diff(ordered, axis=0) > -1e-9).all()


def test_heatmaps_count_sightings_in_the_last_100_episodes(record, settings_for, episodes):
    run = settings_for(length=4)
    steps = episodes(run, [0.5] * 103)
    steps["position_m"][:3] = steps["position_m"][:, :3] = 0.35  # earlier episodes, resets and step 0
    steps["position_m"][:, -1, 0], steps["seen"][:, -1, 0] = 0.35, False
    steps["position_m"][3, 3:6, 0] = (-0.001, 0.701)
    (group,) = groups_of(record("run", run, steps))
    expected = np.zeros((20, 20))
    expected[18, 17], expected[19, 0] = 99, 1
    np.testing.assert_allclose(maps.occupancy(group, 0), expected)


def test_reachability_is_the_late_error_by_goal_with_empty_bins_empty(record, settings_for, episodes):
    run = settings_for("reach", length=230)
    steps = episodes(run, [0.5] * 4)
    steps["goal_m"] = np.array([(0.1, 0.6), (0.11, 0.61), (0.6, 0.1), (0.35, 0.35)])[:, None]
    offsets_m = np.array([(0.03, 0.04), (0, -0.15), (0, 0), (0, 0)])[:, None]
    steps["position_m"][:, -200:, 0] = steps["goal_m"][:, -200:] + offsets_m
    steps["position_m"][:, -7, 0], steps["seen"][:, -7, 0] = 0, False
    steps["end"][3, -1] = End.PAUSED
    (group,) = groups_of(record("run", run, steps))
    figure = maps.reachability(group)
    drawn_cm = figure.axes[0].images[0].get_array()
    assert drawn_cm.count() == 2
    assert (drawn_cm[4, 0], drawn_cm[0, 4]) == pytest.approx((10, 0), abs=1e-4)
    assert figure.legends[0].get_texts()[0].get_text() == "No goal in this bin"


def test_valve_use_and_timing_leave_gaps_out(record, settings_for, episodes):
    run = settings_for(rig_kind="hardware")
    steps = episodes(run, [0.5])[0]
    steps["action"][::2, 0], steps["action"][:, 8], steps["latency_s"] = 1, 0.5, 0.004
    (group,) = groups_of(record("run", run, np.delete(steps, [10, 11])))
    opening, travel, _ = use.valves_and_pressure(group).axes
    assert [[bar.get_height() for bar in bars[::8]] for bars in opening.containers] == [[50, 0], [0, 100]]
    assert [bar.get_height() for bar in travel.containers[0][::8]] == [20, 0]
    np.testing.assert_allclose(use.Timing.of(group.runs[0]).interval_ms, [50] * 16)
    assert [axes.get_title() for axes in use.loop_timing(group).axes[::2]] == [
        "Median 4.0, 99% 4.0, worst 4.0 ms",
        "2 of 20 missed",
    ]


@pytest.mark.parametrize(("kind", "said"), [("emulated", "Simulated twin"), ("hardware", "Hardware")])
def test_every_figure_names_its_rig(record, settings_for, episodes, kind, said):
    run = settings_for("reach", rig_kind=kind)
    steps = episodes(run, [0.5])
    steps["latency_s"] = 0.004
    (group,) = groups_of(record("run", run, steps))
    figures = [
        draw(group) for draw in (maps.heatmaps, maps.reachability, use.valves_and_pressure, use.loop_timing)
    ]
    for figure in [*figures, curves.reward_curve([group]), episode.filmstrip(episode.Shown.of(group))]:
        assert figure.get_supxlabel().startswith(said)
        note = figure.texts[-1].get_window_extent()
        assert note.x1 < figure.bbox.x1
        assert not any(note.overlaps(axes.get_tightbbox()) for axes in figure.axes), figure.get_suptitle()
    assert episode.animation(episode.Shown.of(group))["source"].startswith(said)


def picture(topic, stamp_ns, content=None):
    store = get_typestore(Stores.ROS2_JAZZY)
    time = store.types["builtin_interfaces/msg/Time"](*divmod(int(stamp_ns), 10**9))
    header, image = (
        store.types["std_msgs/msg/Header"](time, "camera_optical"),
        Image.new("RGB", (48, 30), "red"),
    )
    if topic == "camera/keyframe":
        image.save(file := io.BytesIO(), "JPEG")
        kind, fields = (
            "sensor_msgs/msg/CompressedImage",
            ("jpeg", np.frombuffer(content or file.getvalue(), "u1")),
        )
    else:
        kind, fields = "sensor_msgs/msg/Image", (30, 48, "rgb8", 0, 144, np.array(image).ravel())
    return topic, kind, bytes(store.serialize_cdr(store.types[kind](header, *fields), kind))


def test_the_filmstrip_uses_the_bags_pictures_and_labels_the_rest_as_drawn(record, settings_for, episodes):
    run = settings_for(rig_kind="hardware", length=100, namespace="/rig2")
    steps = episodes(run, [0.5, 0.5])
    stamps = steps["exposure_ns"]

    def titles(name, messages):
        (group,) = groups_of(record(name, run, steps, messages))
        return [axes.get_title() for axes in episode.filmstrip(episode.Shown.of(group)).axes[:7]]

    drawn = [f"{time} s, drawn" for time in (0, 0.05, 0.1, 0.25, 1, 2.5, 5)]
    assert titles("none", [picture("camera/keyframe", stamps[0, 1])]) == drawn  # of another episode
    assert titles("damaged", [picture("camera/keyframe", stamps[1, 1], b"no JPEG")]) == drawn
    assert titles("one", [picture("camera/keyframe", stamps[1, 1])]) == [
        "Reset, camera",
        drawn[0],
        *drawn[2:],
    ]
    film = titles("all", [picture("camera/image_raw", stamp) for stamp in stamps[1]])
    assert film == [title.replace("drawn", "camera") for title in drawn]
