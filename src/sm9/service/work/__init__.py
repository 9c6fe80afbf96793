"""The queues, and the batches that empty them."""
