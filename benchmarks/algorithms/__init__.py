"""The papers' algorithms and baselines as they are written, which the library does not ship."""
