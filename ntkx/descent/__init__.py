"""Two implementations of the same gradient descent, each with `descend` and `outputs`.

`compiled` differentiates any architecture with JAX. `shallow` is a shortcut for the most common one.
"""
