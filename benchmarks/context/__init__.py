"""Learning from context, beside its peers."""
