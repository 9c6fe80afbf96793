"""The standards' protocols, each step under its label, and secret sharing.

This module names what the applications need.
"""

from sm9.fields.prime import Element, N
from sm9.primitives.hashing import is_zero
from sm9.protocols import example_values, nonces, self_test, sharing
from sm9.protocols.columns import all_or_raise, columns_of, each, on_valid, reinsert_errors
from sm9.protocols.exchanges import Agreement, Ephemeral
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Bases, Cost, Operation
from sm9.protocols.sm2 import encryption as sm2_encryption
from sm9.protocols.sm2 import signature as sm2_signature
from sm9.protocols.sm9.encryption import MACS
from sm9.protocols.sm9.identities import hash_identities
