"""The limits that docs/service.md states. Together they bound the server's memory."""

BODY_BYTES = 4 << 20
BODY_SECONDS = 30
BATCH_ITEMS = 1024
# A short request can ask for a long key, so this times BATCH_ITEMS is what bounds the answer.
KEY_BYTES = 1024
QUEUE_ITEMS = 2048
QUEUE_BYTES = 32 << 20
STATE_SECONDS = 300
DRAIN_SECONDS = 120

CONNECTIONS = 4096
# How long a connection may go without a request, and how long while others wait for its place.
SILENT_SECONDS = 10
CROWDED_SECONDS = 1
# The slowest reader that gets a whole answer.
ANSWER_BYTES_PER_SECOND = 32 << 10

REFUSAL_BYTES_PER_HOUR = 128 << 10
SUMMARY_SECONDS = 60
