"""The AlgorithmIdentifier of RFC 5280."""

from typing import NamedTuple

from sm9.errors import FormatError
from sm9.formats import der


class Algorithm(NamedTuple):
    """A dotted OID, and the DER of its parameters. NULL is read as no parameters."""

    oid: str
    parameters: bytes = b""

    def encode(self) -> bytes:
        """Return the SEQUENCE."""
        return der.encode(der.SEQUENCE, der.encode_oid(self.oid) + self.parameters)

    @classmethod
    def decode(cls, content: bytes) -> "Algorithm":
        """Read the content of the SEQUENCE."""
        start, end = der.locate(content, 0, len(content))
        parameters = content[end:]
        only_one = not parameters or der.locate(content, end, len(content))[1] == len(content)
        if content[0] != der.OID or not only_one:
            raise FormatError("the key's algorithm is malformed; the file may be damaged")
        oid = der.decode_oid(content[start:end])
        return cls(oid, b"" if parameters == der.NULL else parameters)
