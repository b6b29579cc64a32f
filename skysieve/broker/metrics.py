"""What Prometheus sees. Counts of records come from the store, so they agree with it and outlast a restart."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from skysieve.base.arrays import Floats, Ints
from skysieve.schemas.vocabulary import Route

LATENCY_BOUNDS_S = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800, np.inf)


@dataclass(eq=False)
class Readings(Collector):
    """The broker's threads write these, and a scrape only reads them."""

    survey: str
    counters: Mapping[str, int]
    stage_s: Mapping[str, float] = field(default_factory=dict)
    lag: int = 0
    input_connected: bool = False
    output_connected: bool = False
    paused: bool = False
    polled_unix_s: float = 0.0
    _latency: tuple[Ints, float] = field(default_factory=lambda: (np.zeros(len(LATENCY_BOUNDS_S), np.int64), 0.0))

    def observe_latencies(self, latency_s: Floats) -> None:
        """Add a whole batch at once, which the client library's own histogram cannot."""
        latency_s = np.maximum(latency_s[~np.isnan(latency_s)], 0)
        added = np.bincount(np.searchsorted(LATENCY_BOUNDS_S, latency_s), minlength=len(LATENCY_BOUNDS_S))
        self._latency = self._latency[0] + added, self._latency[1] + float(latency_s.sum())

    def registry(self) -> CollectorRegistry:
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        return registry

    def collect(self) -> Iterator[Metric]:
        counters = self.counters
        for name, stored, label, values, meaning in (
            ("records_received", "received", None, [None], "Records taken in"),
            ("records", "outcome", "outcome", ["scored", "duplicate", "dead_letter"], "What became of those records"),
            ("follow_up_reports", "reports", "outcome", ["applied", "dead_letter"], "Reports from the follow-up topic"),
            ("records_expired", "expired", None, [None], "Records that expired upstream before they were read"),
            ("decisions", "routed", "route", [route.text for route in Route], "Decisions, by route"),
            ("points_dropped", "dropped_points", "cause", ["future", "unusable"], "Points of history left out"),
        ):
            family = CounterMetricFamily(f"skysieve_{name}", meaning, labels=list(filter(None, ["survey", label])))
            for value in values:
                labels = list(filter(None, [self.survey, value]))
                family.add_metric(labels, counters.get("/".join([stored, *labels]), 0))
            yield family
        stages = CounterMetricFamily("skysieve_stage_seconds", "Time spent in each stage", labels=["stage"])
        for stage, seconds in self.stage_s.items():
            stages.add_metric([stage], seconds)
        yield stages
        for name, reading, meaning in (
            ("consumer_lag_records", self.lag, "Records waiting upstream"),
            ("outbox_messages", counters.get("backlog", 0), "Messages committed and not yet published"),
            ("intake_paused", self.paused, "1 while the outbox is too full to take in more"),
            ("input_connected", self.input_connected, "1 if the survey's cluster answered when last asked"),
            ("output_connected", self.output_connected, "1 while publishing works"),
            ("last_poll_timestamp_seconds", self.polled_unix_s, "When the broker last asked for alerts"),
        ):
            yield GaugeMetricFamily(f"skysieve_{name}", meaning, value=reading)
        counts, total_s = self._latency
        bounds = ["+Inf" if np.isinf(bound) else str(float(bound)) for bound in LATENCY_BOUNDS_S]
        yield HistogramMetricFamily(
            "skysieve_latency_seconds",
            "From an alert's Kafka time stamp to the commit of its message",
            buckets=list(zip(bounds, np.cumsum(counts).tolist(), strict=True)),
            sum_value=total_s,
        )
