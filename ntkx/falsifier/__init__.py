"""Search for counterexamples, to the built-in claims and to users' own conjectures."""
