"""Other implementations of SM9 and SM2, timed in the same run."""
