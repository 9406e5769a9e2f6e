"""Everything that touches the disk: decoding, safe writes, archives and per-user state."""
