"""SM3, the functions that the standards build on it, and SM4."""
