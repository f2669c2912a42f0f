"""Whatever happens, a device gets only what is in range, within the rate, and in the record."""

import os
import shutil
from contextlib import suppress
from threading import Event

import pytest

from wakegrid.controller import RunError

SEEDS = range(int(os.environ.get("WIRE_SEEDS", "12")))


def snapshot(folder, copy):
    """As a kill would leave it. The run's threads may rename a file meanwhile."""
    while True:
        shutil.rmtree(copy, ignore_errors=True)
        with suppress(OSError):
            return shutil.copytree(folder, copy, ignore=shutil.ignore_patterns(".*"))


@pytest.mark.parametrize("seed", SEEDS)
def test_every_value_on_the_wire_is_limited_and_recorded(mocks, tmp_path, seed):
    site, inverters = mocks(seed, fault_chance=0.04), seed % 3 == 2
    site.add_at_random(inverters)
    rng, gateway = site.rng, site.rng.random() < 0.3
    learners = ["scalable_actor_critic", "volt_var"] if inverters else ["adaptive_table", "mql"]
    keys = {"learner": {"kind": rng.choice(["restless", "restless", *learners])}}
    if not inverters and rng.random() < 0.7:  # or it would leave a slow drive little to do
        keys["guards"] = [{"kind": "yaw_duty", "max_duty": 1, "max_starts_per_hour": 60}]
    for ending in [*rng.choices(["kill", "stop"], k=3), "last"]:
        stop, length = Event(), rng.randint(20, 70)

        def on_step(step, ending=ending, stop=stop, length=length):
            if ending == "last" and step == length - 6:
                site.heal()
            if step != length:
                return
            if ending == "kill":
                snapshot(site.out, tmp_path / "killed")
                for server in site.servers:
                    server.cut = True
            for device in site.devices * (ending == "last"):
                device.busy_writes = rng.randint(0, 1)
            stop.set()

        site.on_step = on_step
        with suppress(RunError):  # it is one if no device takes the last command
            site.run(None, keys, gateway, stop=stop)
        if ending == "last":
            break
        if ending == "kill":
            shutil.rmtree(site.out)
            (tmp_path / "killed").rename(site.out)
        for server in site.servers:
            server.cut = False
        for _ in range(rng.choice([1, 2, 6])):
            site.advance()
    assert not (objections := site.objections(site.out)), "\n".join(objections[:5])
    assert [device.name for device in site.devices if not device.is_neutral] == []
    assert all(len(device.received) > 20 for device in site.devices)
