"""How often the sensor checks take a healthy device out, and what they save with a bad sensor."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks import cases, grids, haute_borne_data
from benchmarks.tables import print_table
from benchmarks.wind_year import Plant
from wakegrid import controller
from wakegrid.controller.runtime.loop import Loop
from wakegrid.controller.site.assembly import assemble

YEAR_S, SEED = 365 * 86_400, 7
REASONS = ("is frozen", "disagrees with", "not following", "can be believed")
NOISE = {"direction_noise_deg": 2, "speed_noise": 0.03, "power_noise": 0.06}
OUTAGES = [{"per_month": 2, "lasts_s": 14_400}, {"per_month": 1, "lasts_s": 7200, "limit_w": 2e6}]
HOLD = {"learner": {"kind": "hold"}}
COLUMNS = ["Device-steps", "Taken out, %", "A sensor under suspicion, %"]


def main() -> None:
    print_table(["A healthy year", *COLUMNS], healthy())
    print_table(["La Haute Borne", *COLUMNS], la_haute_borne())
    print_table(["Sixty days", "Over greedy, %"], faulty())


def healthy() -> Iterator[list[str]]:
    with cases.scratch() as folder:
        yield ["grid16, 600 s", *_counted(Plant("grid16", "narrow_wakes", 4).site(folder))]
        rough = {
            "north_bias_deg": [0, 10, -5, 20, 3, -5, 8, 0, 15, -2, 5, 10],
            "direction_noise_deg": 4,
            "speed_noise": 0.08,
            "power_noise": 0.1,
        }
        site = Plant("scattered12", "empirical").site(
            folder, sensors=rough, outages=OUTAGES, yaw_controller={"deadband_deg": 8}
        )
        yield ["scattered12, rough sensors, outages, 60 s", *_counted(site, period_s=60)]
        site = Plant("row3", "gch").site(folder, sensors=None)
        yield ["row3, exact sensors, NetworkMQL", *_counted(site, learner={"kind": "network_mql"})]
        yield ["153 DGs on a feeder, 600 s", *_counted(grids.oberrhein(folder), period_s=600)]
        yield ["20 DGs in an island, 60 s", *_counted(grids.island(folder, 1), period_s=60)]


def _counted(path: Path, **overrides: object) -> list[str]:
    site = controller.load_site(path, overrides)
    with closing(assemble(site, controller.Setup(site.settings.period_s, SEED))) as parts:
        loop, reasons = Loop(parts, lambda *_: None), Counter()
        for _ in range(round(YEAR_S / site.settings.period_s)):
            loop.cycle()
            reasons.update(loop.step.reasons.values())
        assert not loop.failure
        return _shares(loop, reasons)


def _shares(loop: Loop, reasons: Counter) -> list[str]:
    results, total = controller.Results(), loop.step.index * len(loop.step.agents)
    for guard in loop.parts.guards:
        getattr(guard, "report", lambda _: None)(results)
    out = sum(count for why, count in reasons.items() if any(each in why for each in REASONS))
    suspect = sum(results.figures["steps_with_a_suspect_sensor"].values())
    return [f"{total:,}", f"{100 * out / total:.3f}", f"{100 * suspect / total:.3f}"]


def la_haute_borne() -> Iterator[list[str]]:
    """Real SCADA, through the guards."""
    scada, assets = haute_borne_data.read()
    table = scada.pivot_table(
        ["P_avg", "Ws_avg", "Wa_avg"], "time", "Wind_turbine_name", dropna=False
    )
    with cases.scratch() as folder:
        site = controller.load_site(haute_borne_data.site(folder, assets, scada), HOLD)
        for year in (2014, 2015):
            rows = table[table.index.year == year]
            signals = [1000 * rows.P_avg, 0 * rows.P_avg, rows.Ws_avg, rows.Wa_avg]
            loop, reasons = Loop(assemble(site, controller.Setup(600)), lambda *_: None), Counter()
            for readings in np.stack(signals, axis=1):
                loop.step.readings[:4] = readings
                loop.decide()
                loop.step.index += 1
                reasons.update(loop.step.reasons.values())
            yield [str(year), *_shares(loop, reasons)]


def faulty() -> Iterator[list[str]]:
    for layout, count, error_deg in (("row3", 3, 90), ("grid16", 16, 70)):
        for label, north in (("sensors right", 0), (f"one north {error_deg}° off", error_deg)):
            sensors = NOISE | {"north_bias_deg": [0, north] + [0] * (count - 2)}
            with cases.scratch() as folder:
                site = Plant(layout, "gch").site(folder, sensors=sensors)
                done = controller.run(site, steps=60 * 144, seed=SEED, out=folder / "run")
            yield [f"{layout}, {label}", f"{done.summary['run_gain_pct']:.2f}"]
