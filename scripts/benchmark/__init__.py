"""Times whole commands, ours beside the reference's. Run it with scripts/bench."""
