"""The paper's figures: one file for each, their runs, and the cached sweep that computes those."""
