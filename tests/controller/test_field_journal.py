"""Runs on devices lose no step to a slow disk, a full one or a kill."""

import errno
import threading

import numpy as np
import pytest
from memory_devices import (
    COLUMNS,
    NEUTRAL,
    RAMP,
    STEADY,
    bench as bench,
    column,
    journalled,
    killed,
    updates,
)

from wakegrid.controller.errors import RunError
from wakegrid.controller.runtime import field, field_record
from wakegrid.controller.store.journal import Journal, command_journal
from wakegrid.controller.store.recorder import Recorder


def test_each_command_is_synced_before_it_is_sent(bench, monkeypatch):
    synced, seen, sync = [], [], Journal.sync

    def noting(journal, segment):
        sync(journal, segment)
        synced[:] = journalled(bench.out)

    monkeypatch.setattr(Journal, "sync", noting)
    bench.on_write = lambda _: seen.append(synced == bench.wire)
    done = bench.run(5, STEADY)
    assert seen == [True] * 5
    assert column(bench.out).tolist() == bench.wire == [*RAMP, RAMP[1], RAMP[0], NEUTRAL]
    assert not list((bench.out / "journal").iterdir())
    assert "Every device accepted neutral as its last command." in done.results.headlines


def test_a_slow_journal_sends_only_the_safe_law_and_records_that(bench, monkeypatch):
    stalled, disk, on_file = threading.Event(), threading.Event(), []
    monkeypatch.setattr(Journal, "sync", lambda *_: stalled.is_set() and disk.wait(10))

    def on_write(step):
        on_file.append(journalled(bench.out) == bench.wire)
        if step == 1:
            monkeypatch.setattr(field, "JOURNAL_SHARE", 1e-4)
            stalled.set()
        if step == 3:
            monkeypatch.setattr(field, "JOURNAL_SHARE", 0.25)
            disk.set()

    bench.on_write = on_write
    done = bench.run(6, STEADY)
    assert bench.wire == [*RAMP, [2.0] * 3, NEUTRAL, RAMP[0], NEUTRAL]
    assert all(on_file)
    assert column(bench.out).tolist() == bench.wire
    assert done.summary["journal_fallbacks"] == 2


@pytest.mark.parametrize("failing", [(Journal, "append"), (Recorder, "_store")])
def test_a_full_disk_loses_nothing_and_leaves_neutral(bench, monkeypatch, failing):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as disk:
        disk.setattr(field, "FOLD_S", 0)
        bench.on_write = lambda step: step == 2 and disk.setattr(*failing, full)
        with pytest.raises(RunError, match="No space left"):
            bench.run(50, STEADY)
    assert bench.wire[-1] == NEUTRAL and len(bench.wire) < 50
    bench.run(len(bench.wire) + 3, STEADY, resume=True)
    assert column(bench.out).tolist() == bench.wire


@pytest.mark.parametrize("tail", [b"", b"torn", bytes(1000)])
def test_a_kill_and_a_torn_journal_lose_nothing(bench, tail):
    folder = killed(bench, 5, STEADY)
    with next((folder / "journal").glob("*.journal")).open("ab") as file:
        file.write(tail)
    bench.run(9, STEADY, out=folder, resume=True)
    assert column(folder).tolist() == bench.wire
    assert bench.wire[6:] == [
        RAMP[0],
        RAMP[0],
        NEUTRAL,
    ]  # from where the devices are, not where they were


def test_a_damaged_record_costs_only_itself(bench):
    folder = killed(bench, 5, STEADY)
    path = next((folder / "journal").glob("*.journal"))
    content = bytearray(path.read_bytes())
    content[len(content) // 2 + 20] ^= 1
    path.write_bytes(content)
    bench.run(8, STEADY, out=folder, resume=True)
    assert column(folder, "step")[:, 0].tolist() == [0, 1, 2, 4, 5, 6, 7]


def test_a_remnant_of_the_journal_does_not_replace_folded_steps(bench):
    path = next((killed(bench, 5, STEADY) / "journal").glob("*.journal"))
    before = column(bench.out).tolist()
    (bench.out / "journal" / path.name).write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    bench.run(9, STEADY, resume=True)
    assert column(bench.out).tolist() == [*before, RAMP[0], NEUTRAL]


def test_an_append_after_a_torn_one_is_readable(tmp_path):
    journal = command_journal(tmp_path, COLUMNS)
    records = np.zeros(2, journal.record)
    records["step"] = 0, 1
    journal.append(0, records[0].tobytes())
    with next(tmp_path.iterdir()).open("ab") as file:
        file.write(b"torn")
    journal.append(0, records[1].tobytes())
    assert [each["step"].tolist() for each in journal.stretches()] == [[0, 1]]


def test_a_torn_checkpoint_loses_no_step(bench, monkeypatch):
    monkeypatch.setattr(field, "CHECKPOINT_S", 0)
    monkeypatch.setattr(field_record.WriteBudget, "due", lambda _: True)
    bench.run(36)  # past the learners' trial of both sides
    latest = bench.out / "checkpoint.npz"
    latest.write_bytes(latest.read_bytes()[:100])
    bench.run(38, resume=True)
    assert column(bench.out).tolist() == bench.wire
    assert bench.wire[-1] == NEUTRAL and updates(bench.out) > 3
