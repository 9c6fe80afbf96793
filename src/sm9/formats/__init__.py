"""Key files and message layouts: bytes in, checked values out, and back."""
