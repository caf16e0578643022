"""Persistent message passing."""
