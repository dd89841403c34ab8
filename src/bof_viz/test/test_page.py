"""Writing a report: odd runs, and what is already on the disk."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from bof_core.errors import BofError
from bof_core.steps import End
from bof_viz.report import write_report


@pytest.mark.parametrize("records", [None, 0, 3])
def test_a_run_in_which_the_policy_never_acted_has_a_page(record, settings_for, episodes, records):
    settings = settings_for()
    path = record("run", settings, episodes(settings, [0.5])[0, : records or 0])
    if records is None:
        shutil.rmtree(path / "bag")
    assert write_report([path], path / "report.html") == []
    page = (path / "report.html").read_text()
    assert "nothing to draw" in page
    assert "rig.control.rate_hz" in page


def test_one_odd_step_is_drawn_and_a_new_report_replaces_only_the_old(
    record, settings_for, episodes, tmp_path
):
    settings = settings_for("stack", rig_kind="hardware")
    settings = settings.model_copy(
        update={"task": settings.task.model_copy(update={"name": "_$\\x^$ <b>球\0"})}
    )
    steps = episodes(settings, [0.5])[0, :5]
    steps["seen"], steps["pressure_pa"], steps["latency_s"], steps["end"][-1] = (
        False,
        np.nan,
        0.004,
        End.STOPPED,
    )
    out = tmp_path / "new" / "page.html"
    files = write_report([record("run", settings, steps) / "bag"], out)
    names = ("reward", "heatmaps", "filmstrip", "valves", "timing")
    assert {file.name for file in files} == {"animation.svg"} | {
        f"{n}.{end}" for n in names for end in ("png", "pdf")
    }
    assert all(file.read_bytes().startswith((b"%PDF", b"\x89PNG", b"<svg")) for file in files)
    assert ElementTree.parse(files[0].with_name("animation.svg")).getroot().get("data-seconds") == "0.05"
    assert "<b>" not in out.read_text()

    (mine := files[0].with_name("mine.png")).write_text("mine")
    write_report([record("empty", settings, steps[:0])], out)
    assert list(mine.parent.iterdir()) == [mine]


def test_a_file_that_is_not_a_report_is_kept(record, settings_for, episodes, tmp_path):
    settings, out = settings_for(), tmp_path / "notes.html"
    out.write_text("<p>My notes")
    with pytest.raises(BofError, match="is not a report"):
        write_report([record("run", settings, episodes(settings, [0.5]))], out)
    assert out.read_text() == "<p>My notes"
