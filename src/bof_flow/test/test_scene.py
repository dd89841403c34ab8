import pytest
from pydantic import ValidationError

from bof_flow import Scene

DISC = {"radius": 0.1, "position": (0.5, 0.5)}
BLOWER = {"at": 0.5, "width": 0.1}


@pytest.mark.parametrize(
    ("scene", "cause"),
    [
        ({"version": 2}, "version"),
        ({"gravty": 1}, "Extra inputs"),
        ({"steps": True}, "expected a number"),
        ({"steps": 0}, "steps"),
        ({"domain": {"cells": 0}}, "cells"),
        ({"domain": {"floor": -1}}, "floor"),
        ({"step_s": float("nan")}, "step_s"),
        ({"domain": {"cells": 5000}}, "1024"),
        ({"domain": {"size": (1, 0.7)}}, "44.8 cells"),
        ({"domain": {"lid_speed": 1}}, "top: wall"),
        ({"viscosity": 1.5e-5, "blowers": [BLOWER]}, "raise viscosity"),
        ({"domain": {"top": "wall"}, "blowers": [BLOWER]}, "no way out"),
        ({"blowers": [{**BLOWER, "side": "top"}]}, "needs a wall"),
        ({"blowers": [{**BLOWER, "at": 0.99}]}, "past its wall"),
        ({"blowers": [{**BLOWER, "width": 0.001}]}, "narrower than a cell"),
        ({"blowers": [BLOWER, {**BLOWER, "at": 0.55}]}, "overlap"),
        ({"bodies": [{**DISC, "size": (0.1, 0.1)}]}, "either radius"),
        ({"bodies": [{**DISC, "radius": 0.01}]}, "three cells"),
        ({"bodies": [{**DISC, "position": (0.5, 0)}]}, "outside the domain"),
        ({"bodies": [{**DISC, "density_ratio": 0.1}]}, "density_ratio"),
        ({"bodies": [{**DISC, "fixed": True, "spin": 1}]}, "fixed body"),
        ({"bodies": [DISC, {"size": (0.1, 0.1), "position": (0.6, 0.5)}]}, "overlap"),
        ({"bodies": [DISC], "domain": {"floor": 0.45}}, "below the floor"),
        ({"loss": {"move": "up"}}, "to exist"),
        ({"bodies": [DISC], "loss": {}}, "either move or goal"),
        ({"bodies": [DISC], "loss": {"goal": (2, 0.5)}}, "outside the domain"),
    ],
)
def test_a_faulty_scene_is_refused_with_its_cause(scene, cause):
    with pytest.raises(ValidationError, match=cause):
        Scene.model_validate(scene)


def test_parts_may_touch():
    box = {"size": (0.2, 0.2), "position": (0.7, 0.5)}
    scene = Scene(blowers=[BLOWER, {**BLOWER, "at": 0.6}], bodies=[DISC, box])
    assert scene.with_cells(128).bodies == scene.bodies
