"""Key files and messages: bytes in, checked values out, and back. docs/formats.md specifies them.

Applications import these names from here. The rest of the library imports each module.
"""

from sm9.formats import der, magic, refusals
from sm9.formats.conversion import ORDERS, SCHEMES, convert
from sm9.formats.descriptions import Description, describe, describe_encryption, describe_identity
from sm9.formats.json_values import (
    read_bytes,
    read_fields,
    read_identity,
    write_bytes,
    write_identity,
)
from sm9.formats.keyfiles import armour, containers, pbes2, shares, wrapped
from sm9.formats.keyfiles.keys import (
    DIALECTS,
    as_password,
    is_encrypted,
    needless_password,
    read_key,
    user_pem_writer,
    wrong_password,
)
from sm9.formats.keyfiles.records import SHORT_NAMES, Kind, fingerprint_of
from sm9.formats.messages import signature_files, sm2_messages, sm9_messages
from sm9.formats.recognise import LONGEST, is_utf16, message_in
from sm9.formats.streams import Writable, write_all
from sm9.formats.text import LineError, TextFile, parsed_lines, text_lines
