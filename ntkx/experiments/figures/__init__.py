"""One file for each figure. Each defines `FIGURE`."""
