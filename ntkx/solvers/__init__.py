"""Linear solvers for (K + ridge I) α = y, one in each file."""
