"""Published figures, set beside ours where the protocol is the same."""
