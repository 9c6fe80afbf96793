"""The programs that the protocols really load."""

import functools
from unittest import mock

import sm9
from sm9 import engines
from sm9.engines import native


@functools.cache
def protocol_programs():
    """Run every scheme on a new native engine, and list the kernels of its single calls."""
    engine = native.create()
    with mock.patch.multiple(engines, _loaded={"native": engine}, _chosen="native"):
        sm9.self_test()
    return list(engine._kernels)
