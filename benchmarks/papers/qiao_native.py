"""Qiao et al.'s Tables 3, 4, 5 and 7 in machine code: their reduction, and vector lanes."""

from collections.abc import Iterator
from functools import partial

from benchmarks.compiled import kernels
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Row, Table
from benchmarks.harness.timing import Timings
from benchmarks.papers import qiao_figures as paper
from benchmarks.papers.gains import gain_columns
from benchmarks.papers.inputs import K_BYTES, element, random_scalars
from benchmarks.papers.qiao_figures import ADDITION, DOUBLING, MULTIPLE, PRODUCT, SIGNATURE
from benchmarks.papers.qiao_python import signing
from benchmarks.workload import MESSAGE, shared_keys
from sm9.curves.parameters import SM2
from sm9.engines import load_engine
from sm9.engines.columns import Column
from sm9.keys.sm2 import signer_of
from sm9.protocols.sm2 import signature

_ITEMS = 16  # Whole vectors of lanes.
_CHAINS = {PRODUCT: "multiply", ADDITION: "add", DOUBLING: "double"}
_SETTING = (
    "The library's compiler builds both sides, which differ only in the reduction. Products and "
    "point operations are timed in dependent chains, less an empty chain; the multiple and the "
    "signature use no table. OpenSSL's reduction is Montgomery's, so the paper's gain on OpenSSL "
    "is the one to compare. It is derived here, from OpenSSL's cycles in Table 7 and those of the "
    "reduction alone in Table 3."
)
_LANES = (
    "Here each of four lanes holds a separate operation, so nothing is repacked between products; "
    "the paper pairs the products within one point operation. Times are for one item. “Portable” "
    "is scalar code with no assembly, like the paper's baseline, and the gain is over that."
)


def _multiple(k: int) -> bytes:
    return load_engine("gmp").multiply(SM2, [element(SM2)], [int(k).to_bytes(32, "big")])[0]


def _chain_result(operation: str, length: int) -> bytes:
    """Return what a chain should give, by other means."""
    if operation == PRODUCT:
        x, y = SM2.read(element(SM2))
        return SM2.write((x * pow(y, length, SM2.p) % SM2.p, y))
    return _multiple(length + 2 if operation == ADDITION else pow(2, length + 1, SM2.order))


def _time_chains(run: Run, operation: str) -> Timings:
    length, points = run.size(kernels.CHAIN_LENGTH, 128), [element(SM2)] * _ITEMS
    calls = {
        (variant, n): partial(kernels.chain(variant, _CHAINS[operation], n), points)
        for variant in kernels.VARIANTS
        for n in (length, 0)
    }
    results = {variant: calls[variant, length]() for variant in kernels.VARIANTS}
    expected = [_chain_result(operation, length)] * _ITEMS
    run.agree(f"compiled {operation.lower()}", {"gmp": expected, **results})
    rounds = run.compare(calls).rounds
    net = {v: [t - min(rounds[v, 0]) for t in rounds[v, length]] for v in kernels.VARIANTS}
    return Timings(net).per(_ITEMS * length)


def _sign_all(variant: str, factor: bytes, digest: bytes, k: Column) -> list[bytes]:
    """Sign once for each nonce. As in the paper, only the multiple changes with the variant."""
    points = kernels.sm2_engine(variant).multiply(SM2, [SM2.generator] * len(k), k)
    e = int.from_bytes(digest, "big")
    r = [((e + SM2.read(point)[0]) % SM2.order).to_bytes(32, "big") for point in points]
    s = load_engine("gmp").evaluate(signature.s_of, SM2.order, [factor] * len(k), k, r)
    return list(map(bytes.__add__, r, s))


def _time_all(run: Run) -> dict[str, Timings]:
    gmp, key, points = load_engine("gmp"), shared_keys().sm2_key, [element(SM2)] * _ITEMS
    scalars = [K_BYTES, *(k.to_bytes(32, "big") for k in random_scalars(_ITEMS - 1))]
    signed = signer_of(key).factor, key.public_key().digest(MESSAGE)
    multiples = {
        v: partial(kernels.sm2_engine(v).multiply, SM2, points, scalars) for v in kernels.VARIANTS
    }
    signatures = {v: partial(_sign_all, v, *signed, scalars) for v in kernels.VARIANTS}
    found = {variant: call() for variant, call in multiples.items()}
    run.agree("compiled multiples", {"gmp": gmp.multiply(SM2, points, scalars), **found})
    found = {variant: call()[0] for variant, call in signatures.items()}
    run.agree("compiled signatures", {"gmp": signing(gmp)(), **found})
    return {
        **{operation: _time_chains(run, operation) for operation in _CHAINS},
        MULTIPLE: run.compare(multiples).per(_ITEMS),
        SIGNATURE: run.compare(signatures).per(_ITEMS),
    }


def _reductions(timings: dict[str, Timings]) -> Table:
    rows = [
        {
            "Operation": name,
            "Montgomery µs": timing.us("montgomery"),
            "Algorithms 3 and 4 µs": timing.us("qiao"),
            **gain_columns(
                paper.OPENSSL[name] / paper.REDUCTION[name], timing.ratio("montgomery", "qiao")
            ),
        }
        for name, timing in timings.items()
    ]
    title = "Qiao et al., Tables 3 and 7: their reduction against Montgomery's, compiled"
    return Table(title, rows, [_SETTING])


def _lane_columns(timing: Timings) -> Row:
    return {
        "Portable µs": timing.us("portable"),
        "Lanes µs": timing.us("lanes"),
        "Scalar, as shipped µs": timing.us("montgomery"),
        "Gain on that": timing.ratio("montgomery", "lanes"),
    }


def _lanes(timings: dict[str, Timings]) -> Iterator[Table]:
    gains = {name: timing.ratio("portable", "lanes") for name, timing in timings.items()}
    rows = [
        {
            "Product": name,
            "Paper cycles for one": one,
            "Paper cycles for two": two,
            "Paper's gain": 2 * one / two,
        }
        for name, (one, two) in paper.PRODUCTS_IN_LANES.items()
    ]
    avx2 = next(row for row in rows if row["Product"] == "SM2, AVX2")
    avx2 |= gain_columns(avx2["Paper's gain"], gains[PRODUCT]) | _lane_columns(timings[PRODUCT])
    yield Table("Qiao et al., Table 4: products in vector lanes", rows, [_LANES])
    rows = [
        paper.columns(name, paper.NEON, gains[name]) | _lane_columns(timings[name])
        for name in paper.NEON
    ]
    yield Table("Qiao et al., Table 5: point operations in vector lanes", rows)


def tables(run: Run) -> Iterator[Table]:
    timings = _time_all(run)
    yield _reductions(timings)
    yield from _lanes(timings)
