"""What the listeners and the leader both need."""
