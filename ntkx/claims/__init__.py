"""Claims: theorems as objects that can be run, and that can fail. `claim` has the parts they are made of."""
