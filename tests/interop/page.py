"""The recipes of the interoperability page, so that the tests run what readers are told."""

import functools
import re

import pytest

from sm9 import sm2
from tests.support import ROOT, scalar

PAGE = ROOT / "docs" / "interoperability.md"


@functools.cache
def rows(heading):
    """The cells of each row of the first table under a heading."""
    section = PAGE.read_text("utf-8").partition(f"\n## {heading}\n")[2]
    table = re.search(r"(^\|.*\n)+", section, re.M)[0]
    return [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]


def code(cell):
    return re.findall("`(.*?)`", cell)


def replacements(heading):
    """Run a test on each row of a table of old and new calls, with the old one's name."""
    pairs = [(code(old)[0], code(new)[0]) for old, new in rows(heading)]
    cases = [(re.search(r"(\w+)\(", old)[1], old, new) for old, new in pairs]
    return pytest.mark.parametrize(("call", "old", "new"), cases, ids=[case[0] for case in cases])


class Sm2Recipe:
    """Keys, signatures and ciphertexts, written as a peer's row says."""

    def __init__(self, peer, key):
        (row,) = (row for row in rows("SM2") if row[0].startswith(f"{peer} "))
        keys, (self._signing, *_), (self._encrypting, *_) = map(code, row[1:])
        self._names = {"key": key, "public": key.public_key()}
        self.private, self.public = (eval(text, self._names) for text in keys)

    def sign(self, message, **options):
        return eval(f"key.sign({message!r}, {self._signing}, **{options})", self._names)

    def encrypt(self, message):
        return eval(f"public.encrypt({message!r}, {self._encrypting})", self._names)


@functools.cache
def key_starting(prefix):
    """An SM2 key whose public x starts with these hex digits."""
    for d in range(1, 5000):
        key = sm2.PrivateKey.load(scalar(d**20))
        if key.public_key().to_bytes()[1:].hex().startswith(prefix):
            return key
    raise AssertionError(prefix)
