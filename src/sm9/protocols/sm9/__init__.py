"""SM9, in the steps of GB/T 38635.2."""
