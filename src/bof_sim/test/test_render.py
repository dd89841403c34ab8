import numpy as np

from bof_core.rig import Rig
from bof_sim.render import Renderer

POSITION_M, STILL, ALL = np.array([(0.1, 0.6), (0.35, 0.35), (0.68, 0.02)]), np.zeros((3, 2)), [True] * 3


def test_a_frame_depends_on_seed_and_tick_but_not_on_the_frames_before():
    fresh, used = Renderer(Rig(), 3), Renderer(Rig(), 3)
    used.render(POSITION_M + 0.01, STILL + 4, ALL, 1)
    frame = fresh.render(POSITION_M, STILL, ALL, 5).copy()
    assert frame.shape == (1200, 1920) and frame.dtype == np.uint8
    assert (used.render(POSITION_M, STILL, ALL, 5) == frame).all()
    assert (used.render(POSITION_M, STILL, ALL, 6) != frame).any()
    assert (Renderer(Rig(), 4).render(POSITION_M, STILL, ALL, 5) != frame).any()


def test_speed_smears_a_ball_along_its_path_and_a_hidden_ball_is_not_drawn():
    renderer = Renderer(Rig())
    empty = renderer.render(POSITION_M, STILL, [False] * 3).astype(int)

    def extent(velocity_m_s):
        changed = renderer.render(POSITION_M, STILL + velocity_m_s, [False, True, False]) != empty
        return np.ptp(np.argwhere(changed), axis=0) + 1

    assert np.abs(extent((0, 0)) - 64).max() <= 1
    assert np.abs(extent((5, 0)) - (64, 80)).max() <= 2  # 10 mm in 2 ms
