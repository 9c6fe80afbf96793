"""The curves G1, G2 and SM2: point formulas, scalar recoding, multiplication and tables."""
