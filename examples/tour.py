"""A tour of the kernel tools. It prints what it finds, and draws tour.png.

The `# %%` marks make each step a cell in editors that have cells.
"""

# %% One value is both a finite network and its infinite-width kernel.
import matplotlib.pyplot as plt
import networkx as nx
import numpy as np

import ntkx
from ntkx import explore

axes = iter(plt.subplots(2, 4, figsize=(17, 7.5), layout="constrained")[1].flat)


def show(result):
    print(result, end="\n\n")
    result.plot(next(axes))


print("The NTK of MLP() is", ntkx.MLP().formula().simplify(), end="\n\n")
net = ntkx.MLP(b_std=(1, 0))
show(explore.by_angle(net))

# %% Without a bias, the odd frequencies above 1 vanish: the network cannot learn them at all.
show(explore.by_frequency(ntkx.MLP(), d=3, highest=10))

# %% Fit a parabola. Descent learns the top eigenvectors first, and the labels lie mostly there.
x = np.linspace(-1, 1, 17)
y = x**2
fit = ntkx.fit(net, x, y)
print(fit, f"is stable below lr = {explore.max_lr(net, x):.3f}", end="\n\n")
show(explore.spectrum(net, x))
show(explore.alignment(net, x, y))

# %% Outside the data the parabola is forgotten, and the prediction turns into a line.
show(explore.ray(fit, 1))

# %% A finite network's kernel scatters around the limit, and moves during training.
show(explore.empirical_kernel(net, x[::4], width=64))
show(explore.drift(net, x, y, width=64, steps=64))

# %% Both effects shrink with width, so trained networks approach the fit.
show(ntkx.compare(net, x, y, [1.5, 2, 3], widths=[64, 256, 1024], steps=30))

# %% Graphs work in the same way. With max readout, two small graphs teach the largest degree.
degree = ntkx.fit(ntkx.MaxReadoutGNN(), [nx.star_graph(3), nx.cycle_graph(4)], [3, 2])
print("The largest degree of a wheel with 50 spokes:", degree.predict(nx.wheel_graph(51)))

plt.savefig("tour.png")
