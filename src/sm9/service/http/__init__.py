"""From a connection to a request's items, and from their outcomes to a response."""
