import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from bof_bringup.cli import main
from bof_cart.accelerated import Cart, follow


@pytest.fixture
def cart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda arguments: CliRunner().invoke(main, ["cart", *arguments.split()], catch_exceptions=False)


def result_of(run, tmp_path, *pictures):
    assert run.exit_code == 0, run.stderr
    result = json.loads(run.stdout)
    assert json.loads((tmp_path / result["out"] / "result.json").read_text()) == result
    for name in pictures:
        with Image.open(tmp_path / result["out"] / name) as picture:
            assert np.std(picture.convert("L")) > 10
    return result


@pytest.mark.parametrize("method", ["exact", "adjoint"])
def test_the_controls_have_the_cost_that_is_reported(cart, tmp_path, method):
    run = cart(f"accelerated --method {method} --x0 -1.5 --n 12 --lambda-p 500 --lambda-v 7 --json")
    result = result_of(run, tmp_path, "trip.png")
    assert follow(Cart(12, 500, 7), -1.5, np.array(result["controls"])).cost == pytest.approx(result["cost"])
    assert result["cost"] == pytest.approx(result["optimum"])


@pytest.mark.parametrize(("method", "steps"), [("ppo", 10_000), ("mpo", 2000)])
def test_a_short_training_gets_most_of_the_way(cart, tmp_path, method, steps):
    run = cart(f"accelerated --method {method} --steps {steps} --n 5 --json")
    result = result_of(run, tmp_path, "trip.png", "training.png", "before-after.gif")
    assert follow(Cart(5), -0.9, np.array(result["controls"])).cost == pytest.approx(result["cost"])
    assert 0 < result["excess_over_starts"] < 4  # a cart that stands still is 17 times above the optimum


def test_maze(cart, tmp_path):
    result = result_of(cart("maze --json"), tmp_path, "maze.png")
    assert (result["cost"], len(result["controls"]), len(result["greedy"]["controls"])) == (-6, 5, 13)


def test_sped_up(cart, tmp_path):
    run = cart("sped-up --x0 -0.5 --exploration 0.3 --exploration 0 --json")
    result = result_of(run, tmp_path, "sped-up.png")
    assert (result["exploration"], len(result["controls"])) == (0.3, 20)
    assert result["optimum"] < result["cost"] < 1.02 * result["optimum"]


def test_results_are_not_overwritten(cart, tmp_path):
    assert "cost 0.000000, optimum 0.000000\n" in cart("accelerated --x0 0 --out here").stdout
    before = (tmp_path / "here/result.json").read_text()
    assert "here is not empty" in cart("accelerated --out here").stderr
    assert (tmp_path / "here/result.json").read_text() == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("accelerated --n 0", "n must be between 1 and 10000"),
        (f"accelerated --n {10**400}", "n must be between 1 and 10000"),
        ("accelerated --x0 nan", "x0 must be"),
        ("accelerated --lambda-p -1", "lambda_p must be"),
        ("accelerated --lambda-v inf", "lambda_v must be"),
        ("accelerated --method ppo --n 501", "at most 500"),
        ("sped-up --x0 0.5", "--x0"),
        ("sped-up" + " --exploration 1" * 9, "up to 8"),
        ("maze --exploration nan", "not a number"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_input_gets_one_line_and_leaves_no_folder(cart, tmp_path, arguments, cause):
    run = cart(arguments)
    assert run.exit_code and cause in run.stderr and run.stderr.count("\n") == 1
    assert not any(tmp_path.iterdir())
