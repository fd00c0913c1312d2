"""The work of the one replica that holds the lease: watch, answer, deliver."""
