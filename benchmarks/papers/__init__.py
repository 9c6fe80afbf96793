"""What the sections on the papers share: inputs, counting, and the comparison of gains."""
