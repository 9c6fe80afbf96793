"""The key classes. Each method checks its options and runs one operation of `protocols`."""
