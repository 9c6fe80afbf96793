"""The figures of GAPS's Tables 2 and 4."""

from typing import NamedTuple


class Peak(NamedTuple):
    """A peak on the paper's RTX 3080."""

    per_second: int
    latency_ms: float
    batch: int


class Algorithm(NamedTuple):
    label: str
    cpu_per_second: int
    cpu_ms: float
    gpu: Peak


ALGORITHMS = {
    "extract-sign": Algorithm("Signature: KeyGen", 4508, 0.22, Peak(2_038_071, 8.04, 16384)),
    "sign": Algorithm("Signature: Sign", 997, 1.00, Peak(248_240, 131.5, 32768)),
    "verify": Algorithm("Signature: Verify", 326, 3.06, Peak(88_025, 372.3, 32768)),
    "extract-encrypt": Algorithm("KEM: KeyGen", 2062, 0.48, Peak(550_718, 29.75, 16384)),
    "encapsulate": Algorithm("KEM: Encap", 853, 1.17, Peak(238_001, 137.68, 32768)),
    "decapsulate": Algorithm("KEM: Decap", 569, 1.76, Peak(148_261, 110.51, 16384)),
    "extract-exchange": Algorithm("Exchange: KeyGen", 2040, 0.49, Peak(550_348, 29.77, 16384)),
    "initiate": Algorithm("Exchange: message", 2778, 0.36, Peak(1_137_015, 28.82, 32768)),
    "finish": Algorithm("Exchange: session key", 259, 3.86, Peak(77_997, 420.12, 32768)),
}

CURVE_OPERATIONS = {
    "Pairing": Peak(158_991, 103.05, 16384),
    "G1 multiple": Peak(2_585_631, 25.35, 65536),
    "G1 multiple, fixed": Peak(26_870_531, 0.61, 16384),
    "G2 multiple": Peak(633_403, 25.87, 16384),
    "G2 multiple, fixed": Peak(5_189_675, 3.16, 16384),
    "GT power": Peak(313_821, 52.40, 65536),
    "GT power, fixed": Peak(936_095, 70.01, 65536),
}
