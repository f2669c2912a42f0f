"""SunSpec devices as they come: the models anywhere, and points missing or dropped."""

import json
import struct
from pathlib import Path

import pytest
import sunspec2
from sunspec2.file.client import FileClientDevice
from wire.inverter import STYLES

from wakegrid.controller import InputError, check

COMMAND = "reactive_power_cmd_var"
VOLT_VAR = {"learner": {"kind": "volt_var"}}


@pytest.fixture
def published(mocks, tmp_path):
    """A mock that serves pysunspec2's IEEE 1547 device, with some of its points changed."""

    def serve(**changes):
        data = json.loads(
            (Path(sunspec2.__file__).parent / "tests/test_data/device_1547.json").read_text()
        )
        for model in data["models"]:
            model |= changes.get(f"m{model['ID']}", {})
        (tmp_path / "device.json").write_text(json.dumps(data))
        device = FileClientDevice(str(tmp_path / "device.json"))
        device.scan()
        image = (
            b"SunS" + b"".join(model.get_mb() for model in device.model_list[:-1]) + b"\xff\xff\0\0"
        )
        site = mocks().add_inverters([{"style": "VarSet"}])
        site.task["generators"][0] |= {"p_mw": 0.009, "sn_mva": 0.02}
        mock, written = site.devices[0], {}
        mock.registers = dict(enumerate(struct.unpack(f">{len(image) // 2}H", image), 40000))
        mock.advance = lambda: None

        def store(address, words):
            written.update(enumerate(words, address))
            mock.registers.update(written)

        mock.store = store
        controls = device.models[704][0]
        names = {
            controls.model_addr + point.offset + point.len - 1: name
            for name, point in controls.points.items()
        }
        return site, lambda: {names.get(at, at): word for at, word in written.items() if word}

    return serve


def test_the_published_device_has_no_set_point_and_is_never_written(published, tmp_path):
    site, written = published()
    volts = {"plant.devices.0.nominal_voltage_v": 240}
    with pytest.raises(InputError, match="DG01: it implements no reactive-power set-point"):
        site.run(3, VOLT_VAR, overrides=volts)
    assert "VarSetPct" in check(tmp_path / "site.yaml", volts).figures["problems"][0]
    assert not written() and not site.out.exists()


def test_the_published_device_is_commanded_in_per_cent_once_it_has_those_points(published):
    points = dict.fromkeys(["VarSetEna", "VarSetMod", "VarSetPct", "VarSetRvrtTms"], 0)
    site, written = published(m704=points | {"VarSetPct_SF": -1})
    sent = []
    site.on_step = lambda _: sent.append(written())
    site.run(3, VOLT_VAR, overrides={"plant.devices.0.nominal_voltage_v": 228})
    tenths = round(site.column(COMMAND).DG01[0] / 10_000 * 1000)  # of its WMax
    assert tenths < -100
    assert sent[0] == {"VarSetPct": tenths + 0x10000, "VarSetEna": 1, "VarSetRvrtTms": 180}
    assert site.column("voltage_pu").DG01[0] == pytest.approx(240 / 228)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("maker", ["Mock", "Fronius"])
def test_each_style_is_found_and_its_settings_are_written_once(mocks, style, maker):
    site = mocks().add_inverters([{"style": style, "maker": maker, "base": 50000}])
    site.run(12, VOLT_VAR)
    device = site.devices[0]
    if maker == "Mock":
        assert not site.objections(site.out) and device.writes.count(device.enable) == 1
    assert not device.objections and device.writes.count(device.timer_at) == 1
    measured, sent = site.column("reactive_power_var").DG01, site.column(COMMAND).DG01
    assert sent.min() < -50_000 and measured[1:].tolist() == pytest.approx(list(sent[:-1]), abs=300)


def test_without_ratings_per_cent_is_of_the_generator_s_and_check_says_so(mocks, tmp_path):
    site = mocks().add_inverters([{"style": "VArMaxPct", "chain": (1, 103, 123)}])
    site.run(8, VOLT_VAR, overrides={"plant.devices.0.rating_va": site.devices[0].full})
    assert not site.objections(site.out)
    assert any(
        "100 % as 500,000 var, though" in each for each in check(tmp_path / "site.yaml").notes
    )


@pytest.mark.parametrize("timer", ["dropped", "absent"])
def test_an_inverter_that_would_never_revert_is_not_steered(mocks, timer):
    site = mocks().add_inverters([{"style": "VarSet", "timer": timer}, {"style": "VarSet"}])
    done = site.run(40, VOLT_VAR)
    unsafe, other = site.devices
    assert not unsafe.received and min(other.received) < 0 and len(unsafe.writes) <= 12
    assert not site.column("arrived").DG01.any()
    assert any("1 not steered, such as DG01" in line for line in done.results.headlines)
    site.run(45, VOLT_VAR, overrides={"plant.devices.0.steer_without_watchdog": True})
    assert min(unsafe.received) < 0


def test_an_inverter_that_loses_its_timer_is_led_back_to_neutral(mocks):
    site = mocks().add_inverters([{"style": "VarSet"}], reach=0.02)
    device = site.devices[0]

    def on_step(step):
        if step == 9:
            device.timer, device.registers[device.timer_at] = "dropped", 0

    site.on_step = on_step
    site.run(40, VOLT_VAR)
    assert device.received[9] < -40_000 and device.received[-1] == 0 and len(device.received) < 20
    assert not any("too fast" in each for each in device.objections)


@pytest.mark.parametrize("point", ["enable", "mode"])
def test_a_dropped_mode_or_enable_leaves_the_device_disabled(mocks, capsys, point):
    site = mocks().add_inverters([{"style": "VarSetPct"}, {"style": "VarSet"}])
    device = site.devices[0]
    device.drops = {getattr(device, point)}
    site.run(40, VOLT_VAR)
    assert not site.column("arrived").DG01.any() and not device.objections
    assert device.registers[device.enable] == 0 and device.writes.count(device.command) <= 6
    assert "does not keep" in site.events("command_failed")[0]["cause"]
    assert "command_failed" in capsys.readouterr().err


def test_a_device_whose_mode_is_changed_for_good_is_disabled(mocks):
    site = mocks().add_inverters([{"style": "VarSetPct"}, {"style": "VarSet"}])
    device = site.devices[0]

    def on_step(step):
        if step == 3:
            device.drops, device.registers[device.mode] = {device.mode}, 2

    site.on_step = on_step
    site.run(8, VOLT_VAR)
    assert device.registers[device.enable] == 0


def test_models_that_move_are_found_again_before_any_write(mocks):
    site = mocks().add_inverters([{"style": "VarSet", "chain": (1, 701, 704)}])
    updated = mocks().add_inverters([{"style": "VarSet"}]).devices[0]

    def on_step(step):
        if step == 3:
            site.devices[0] = site.servers[0].units[1] = updated

    site.on_step = on_step
    site.run(15, VOLT_VAR)
    assert updated.received and not updated.objections


def test_an_inverter_that_sleeps_at_the_start_is_waited_for(mocks):
    site = mocks().add_inverters([{"style": "VArMaxPct"}])
    site.devices[0].fault = "asleep"
    site.advance()
    site.on_step = lambda step: step == 3 and setattr(site.devices[0], "fault", None)
    site.run(20, VOLT_VAR)
    assert min(site.devices[0].received) < 0


def test_a_generator_that_misses_its_command_is_named(mocks):
    site = mocks().add_inverters([{"style": "VarSet"}] * 2, reach=1)
    site.grid.voltage, site.devices[1].fault = 1.07, "stuck"
    site.run(12, VOLT_VAR)
    assert [(each["agents"], each["reason"]) for each in site.events("guard_tripped")] == [
        (["DG02"], "the DG is not following its command")
    ]


def test_a_device_that_lapses_between_poll_and_write_is_ramped_up_again(mocks):
    site = mocks().add_inverters([{"style": "VarSet"}], reach=0.02)
    device, store = site.devices[0], site.devices[0].store

    def lapsing(address, words):
        if site.step == 6:
            device.setpoint = None
            device.revert()
        store(address, words)

    device.store = lapsing
    site.run(20, VOLT_VAR)
    assert not site.objections(site.out) and device.received[7] == -10_000
