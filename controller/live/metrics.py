"""A snapshot in Prometheus's text format."""

from collections.abc import Iterable, Iterator
from typing import Any

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from wakegrid.controller.api import Results
from wakegrid.controller.live.devices import devices
from wakegrid.controller.live.snapshot import Outline, Snapshot


class Metrics(Collector):
    def __init__(self, outline: Outline, now: Snapshot) -> None:
        self._outline, self._now = outline, now

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        outline, now, cadence = self._outline, self._now, self._now.cadence
        jitter_ms = cadence.get("jitter_p99_ms")
        for name, about, value in (
            ("healthy", "0 if the loop has stalled or a plugin has failed", not now.health()[1]),
            ("snapshot_age_seconds", "Time since the loop was heard from", now.age_s),
            ("steps_total", "Steps done", now.step),
            ("steps_per_second", "Since the snapshot before", cadence.get("steps_per_s")),
            ("overruns_total", "Cycles skipped", cadence.get("overruns")),
            ("jitter_p99_seconds", "How late cycles begin", jitter_ms and jitter_ms / 1000),
        ):
            yield _family(name, about, [], [[value]])
        yield _family("guard_trips_total", "Devices tripped", ["reason"], now.trips.items())
        figures = Results.model_validate_json(now.results).figures
        yield _family("figure", "The figures on the page", ["name"], figures.items())
        found, response = devices(outline, now), now.response.tolist()
        names = [each.name for each in found]
        responses = [response[each.index] for each in found]
        for name, about, values in (
            ("command", f"The last {outline.command}", [each.values[-1] for each in found]),
            ("device_healthy", "0 if the device is troubled", [not d.troubled for d in found]),
            ("guard_response", "0 none, 1 hold, 2 safe, 3 out", responses),
        ):
            yield _family(name, about, ["device"], zip(names, values, strict=True))
        readings = (
            (each.name, *pair)
            for each in found
            for pair in zip(outline.signals, each.values, strict=False)
        )
        yield _family("reading", "The last reading", ["device", "signal"], readings)


def _family(name: str, about: str, labels: list[str], rows: Iterable[Any]) -> Metric:
    """Each row has its labels, then a value. Rows without a number are left out."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"wakegrid_{name}", about, labels=labels)
    for *words, value in rows:
        if isinstance(value, int | float):
            family.add_metric(words, value)
    return family
