"""Choosing the engines, and making them compile before the first request."""

import sm9


def usable_engines() -> list[str]:
    return [sm9.current_engine()]


def warm(engine: str) -> None:
    sm9.self_test()
