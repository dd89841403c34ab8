import pytest
import torch


@pytest.fixture(autouse=True)
def one_thread():
    """The grids are small, and idle threads spin."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
