"""A sweep on real Ray, in a network namespace that leads nowhere."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil

STEPS = 900
SWEEP = "sweep hover --seeds 2 --config short.yaml --updates-per-step 0.1 --out out --json"


def test_a_sweep_stays_on_loopback_outlives_a_killed_worker_and_resumes_on_a_cluster(tmp_path, bof):
    from bof_core import bag
    from bof_core.steps import acted

    (tmp_path / "short.yaml").write_text("control: {episode_steps: 100, reset_steps: 10}")
    unshare = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    result = subprocess.run(
        [*unshare, sys.executable, __file__], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    summary, seen, resumed = map(json.loads, result.stdout.splitlines())
    assert seen["addresses"]
    assert set(seen["addresses"]) <= {"127.0.0.1", "::ffff:127.0.0.1"}
    assert not [command for command in seen["commands"] if "dashboard.py" in command]

    assert len(summary["scores"]["hover-default-short"]) == len(resumed["scores"]["hover-default-short"]) == 2
    recordings = [bag.load(tmp_path / f"out/hover-default-short-seed{seed}") for seed in (0, 1)]
    assert [acted(recording.steps).sum() for recording in recordings] == [STEPS + 100] * 2
    assert max(len(recording.runs) for recording in recordings) == 3
    assert (tmp_path / "out/report.html").exists()
    assert "--resume" in bof("sweep", "hover", "--out", tmp_path / "out").stderr


def sweep_and_kill_a_worker():
    from pyroute2 import IPRoute

    with IPRoute() as ip:  # an address that Ray would pick, if it were let
        ip.link("add", ifname="lan", kind="veth", peer="far")
        ip.addr("add", index=ip.link_lookup(ifname="lan")[0], address="192.0.2.1", prefixlen=24)
        for name in ("lo", "lan", "far"):
            ip.link("set", ifname=name, state="up")
    arguments = f"{SWEEP} --steps {STEPS}"
    sweep = subprocess.Popen([sys.executable, "-m", "bof_bringup", *arguments.split()])
    while sweep.poll() is None and not any(
        path.stat().st_size > 12_000 for path in Path().glob("out/*/bag/*.mcap")
    ):
        time.sleep(0.02)
    children = [
        child for child in psutil.Process(sweep.pid).children(recursive=True) if child.status() != "zombie"
    ]
    seen = {
        "addresses": [each.laddr.ip for each in psutil.net_connections() if each.status == "LISTEN"],
        "commands": [" ".join(child.cmdline()) for child in children],
    }
    for child, command in zip(children, seen["commands"], strict=True):
        if command.startswith("ray::run_trial"):
            child.kill()
    code = sweep.wait()
    print(json.dumps(seen), flush=True)
    return code


def resume_on_a_running_cluster():
    from bof_bringup.cluster import _connected

    with _connected(None, 2) as ray:
        arguments = (
            f"{SWEEP} --steps {STEPS + 100} --resume --address {ray.get_runtime_context().gcs_address}"
        )
        return subprocess.call([sys.executable, "-m", "bof_bringup", *arguments.split()])


if __name__ == "__main__":
    sys.exit(sweep_and_kill_a_worker() or resume_on_a_running_cluster())
