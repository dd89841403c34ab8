"""Measures the figures in docs/cart.md: python benchmarks/cart.py [maze] [sped-up] [ppo] [mpo]

Each lesson runs with its defaults and three seeds. Its pictures stay in runs/.
"""

import json
import resource
import statistics
import subprocess
import sys

LESSONS = {
    "maze": ["maze"],
    "sped-up": ["sped-up"],
    "ppo": ["accelerated", "--method", "ppo"],
    "mpo": ["accelerated", "--method", "mpo"],
}


def cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(lesson: str, seed: int) -> dict[str, float]:
    started_s = cpu_s()
    command = [sys.executable, "-m", "bof_bringup", "cart", *LESSONS[lesson], "--seed", str(seed), "--json"]
    result = json.loads(subprocess.check_output(command))
    figures = {"CPU s": cpu_s() - started_s, "cost": result["cost"]}
    if "optimum" in result:
        figures["% above the optimum at x0 = -0.9"] = 100 * (result["cost"] / result["optimum"] - 1)
        figures["% above the optimum over starts"] = 100 * result["excess_over_starts"]
    for rate in result.get("rates", []):
        figures[f"exploration {rate['exploration']:g}, % above"] = 100 * rate["excess_over_starts"]
        figures[f"exploration {rate['exploration']:g}, cost in training"] = rate["training_cost"]
    return figures


if __name__ == "__main__":
    for lesson in sys.argv[1:] or LESSONS:
        runs = [measure(lesson, seed) for seed in range(3)]
        for name in runs[0]:
            values = [run[name] for run in runs]
            each = ", ".join(f"{value:.3f}" for value in values)
            print(f"{lesson}: {name}: median {statistics.median(values):.3f} ({each})", flush=True)
