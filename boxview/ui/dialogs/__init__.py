"""Questions and forms in windows of their own. None of them blocks the event loop."""
