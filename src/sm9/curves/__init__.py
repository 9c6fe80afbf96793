"""The curves G1, G2 and SM2: point formulas, scalar recoding, multiplication and tables."""

from sm9.curves.encoding import check_point, decode_point, encode_point, is_on_twist
from sm9.curves.parameters import G1, G2, SM2, Curve
