"""Rig files as people type them, and run folders."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bof_core import yamlfile
from bof_core.errors import BofError
from bof_core.rig import Rig, load_rig
from bof_core.run import RunFolder, RunSettings
from bof_core.task import load_task

CLEAN = "control:\n  episode_steps: 50\ntwin:\n  camera_noise_m: 0.001\n"


def load(tmp_path, content):
    (tmp_path / "rig.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_rig(tmp_path / "rig.yaml")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("0.001", "1e-3").replace("50", "050"),
        CLEAN.replace("50", "'50'"),
        f"--- # größe\n{CLEAN}box:\n",
    ],
)
def test_a_file_changes_only_what_it_names_however_it_was_saved(tmp_path, content):
    assert load(tmp_path, content) == Rig(control={"episode_steps": 50}, twin={"camera_noise_m": 0.001})


def test_a_section_may_be_a_file_of_its_own(tmp_path):
    (tmp_path / "weak.yaml").write_text("jet_momentum_n: 0.5")
    assert load(tmp_path, "twin: weak.yaml").twin.jet_momentum_n == 0.5


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("control: {episode_step: 5}", "control.episode_step: unknown key; did you mean 'episode_steps'"),
        ("twim: {}", "did you mean 'twin'"),
        ("twin:\n  jet_momentum_n: 0,5", "valid number.*'0,5'"),
        ("twin: {jet_momentum_n: .nan}", "finite"),
        ("twin: {jet_momentum_n: true}", "jet_momentum_n must be a number"),
        ("control: {command_timeout_s: 5}", "command_timeout_s"),
        ("box: {width_m: 70}", "box.width_m"),
        ("box: {nozzles_x_m: [9, 8, 7, 6, 5, 4, 3, 2, 1]}", "left to right"),
        ("format_version: 2", "format_version"),
        ("box: {}\nbox: {}", "line 2.*duplicate"),
        ("box:\n\twidth_m: 1", "line 2"),
        ("", "is empty"),
        ("box:\xa0{}\ntwin: {}", "non-breaking spaces"),
        ("- box", "key: value"),
        ("box: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (b"# gr\xf6\xdfe\n", "not valid YAML"),
        ("twin: missing.yaml", "missing.yaml: No such file"),
        ("a: " + "[" * 5000, "nested deeper"),
        ("a: &a [*a]", "expands"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)), "expands"),
        ("#" * 300_000, "larger than"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_on_one_line_with_the_cause(tmp_path, content, cause):
    with pytest.raises(BofError, match=cause) as refusal:
        load(tmp_path, content)
    assert "\n" not in str(refusal.value)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("box: {}[]-&*!?|>'\"\n\t#,0.1<", max_size=30))
def test_any_text_is_a_rig_or_a_clear_error(text):
    try:
        assert isinstance(yamlfile.validate(yamlfile.parse(text.encode(), "rig.yaml"), Rig, "rig.yaml"), Rig)
    except BofError as error:
        assert str(error).startswith("rig.yaml")


def test_a_folder_is_resumed_or_refused_but_never_taken_twice(tmp_path):
    folder, hover = RunFolder(tmp_path / "run"), RunSettings(task=load_task("hover"))
    lock = folder.claim(hover)
    folder.write_settings(hover)
    assert folder.read_settings() == hover
    with pytest.raises(BofError, match="still going"):
        folder.claim(hover, resume=True)
    os.close(lock)
    with pytest.raises(BofError, match="already holds a run"):
        folder.claim(hover)
    with pytest.raises(BofError, match="another task: it has hover"):
        folder.claim(RunSettings(task=load_task("stack")), resume=True)
    with pytest.raises(BofError, match="another kind of rig: it has sim"):
        folder.claim(RunSettings(task=hover.task, rig_kind="hardware"), resume=True)
    with pytest.raises(BofError, match="not empty"):
        RunFolder(tmp_path).claim(hover)
    os.close(folder.claim(hover, resume=True))
