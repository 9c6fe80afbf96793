"""The files that other implementations wrote, from vectors/interop."""

import json

import pytest

from sm9.formats.keyfiles.records import Kind
from tests.support import VECTORS

FOLDER = VECTORS / "interop"
CASES = json.loads((FOLDER / "manifest.json").read_text(encoding="utf-8"))
BY_NAME = {case["name"]: case for case in CASES}

KINDS = {
    "sign_master_private": Kind.SIGN_MASTER,
    "sign_master_public": Kind.SIGN_PUBLIC,
    "sign_user_private": Kind.SIGN_USER,
    "enc_master_private": Kind.ENCRYPT_MASTER,
    "enc_master_public": Kind.ENCRYPT_PUBLIC,
    "enc_user_private": Kind.ENCRYPT_USER,
    "private": Kind.SM2_PRIVATE,
    "public": Kind.SM2_PUBLIC,
}


def content(case):
    """Return the bytes that the peer wrote, for a case or its name."""
    case = BY_NAME[case] if isinstance(case, str) else case
    return (FOLDER / case["file"]).read_bytes() if case["file"] else bytes.fromhex(case["data"])


def select(**fields):
    """Return the cases whose fields have these values."""
    return [case for case in CASES if all(case[name] == value for name, value in fields.items())]


def each(cases):
    """Run a test once for each case."""
    assert cases
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])
