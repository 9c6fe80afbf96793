"""Envelopes: files of any size for one or more recipients, in bounded memory.

docs/formats.md specifies them.
"""

from sm9.envelope.header import describe_envelope
from sm9.envelope.segments import Sender, expect_sender
from sm9.envelope.streams import Opened, decrypt_many, decrypt_one, encrypt_many
