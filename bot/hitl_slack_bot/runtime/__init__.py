"""Leadership, transactions, queues and metrics."""
