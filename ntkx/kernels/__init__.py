"""Infinite-width kernels."""
