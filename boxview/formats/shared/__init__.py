"""What some formats have in common, and the engine does not need."""
