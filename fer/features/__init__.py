"""Fixed transforms as batched torch modules."""
