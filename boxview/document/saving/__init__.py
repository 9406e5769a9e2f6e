"""Unsaved edits: showing them, saving them, and keeping them through crashes and reloads."""
