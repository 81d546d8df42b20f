"""Prometheus series for each experiment, from the log's counts and the reports' summaries."""

from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily

from pickwell import metrics
from pickwell.domain.fields import now_ms
from pickwell.domain.scopes import KeyScope
from pickwell.experiments import directory
from pickwell.stores import Stores


def exposition(stores: Stores, scope: KeyScope) -> bytes:
    decisions = _counter("decisions", "Decisions logged since the last reset.")
    rewards = _counter("rewards", "Rewards logged since the last reset, late and further ones too.")
    status = _gauge("status", "1, with the experiment's status.", "status")
    safe = _gauge("safe_to_conclude", "1 if the report says that it is safe to conclude.")
    warnings = _gauge("warnings", "How many warnings the report has.")
    warning = _gauge("warning", "1 for each of the report's warnings.", "code")
    age = _gauge("report_age_seconds", "The age of the report that these series rest on.")

    entries, at_ms = directory.entries(stores, scope), now_ms()
    for entry in entries:
        name, summary = entry.running.name, entry.summary
        decisions.add_metric([name], entry.running.decisions)
        rewards.add_metric([name], entry.running.rewards)
        status.add_metric([name, entry.heading.status], 1)
        if entry.needs_report and summary is None:
            continue  # A 0 would claim that all is well.
        codes = summary.warnings.split() if summary else []
        safe.add_metric([name], bool(summary and summary.safe_to_conclude))
        warnings.add_metric([name], len(codes))
        for code in codes:
            warning.add_metric([name, code], 1)
        if summary:
            age.add_metric([name], max(at_ms - summary.made_ms, 0) // 1000)
    return metrics.formatted([decisions, rewards, status, safe, warnings, warning, age])


def _counter(name: str, description: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"pickwell_experiment_{name}", description, labels=["experiment"])


def _gauge(name: str, description: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(
        f"pickwell_experiment_{name}", description, labels=["experiment", *labels]
    )
