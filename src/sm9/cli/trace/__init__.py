"""SM9 step by step, as the standard writes it: the plain twin of `protocols`, for `sm9 trace`."""
