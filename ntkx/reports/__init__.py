"""Results as documents: a list of blocks, which the terminal prints and `page` turns into HTML."""
