"""Inputs: validation, geometries, graph families and file readers."""
