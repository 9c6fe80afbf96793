"""The R-ate pairing, and arithmetic in its target group GT."""
