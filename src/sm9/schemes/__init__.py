"""SM9: its keys, and its protocols in the steps of GB/T 38635.2."""
