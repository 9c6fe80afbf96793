"""The Prometheus metrics. No label holds anything that a client chose."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

_SIZES = tuple(2**i for i in range(15))
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.queue_depth = Gauge(
            "sm9_queue_depth", "Items waiting in the queue.", ["operation"], registry=registry
        )
        self.batch_size = Histogram(
            "sm9_batch_size",
            "Items in one library call, by the engine that ran it.",
            ["operation", "engine"],
            buckets=_SIZES,
            registry=registry,
        )
        self.latency = Histogram(
            "sm9_request_duration_seconds",
            "Time to answer an accepted request, with its wait in the queue.",
            ["operation"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.requests = Counter(
            "sm9_requests", "Requests answered.", ["operation", "status"], registry=registry
        )
