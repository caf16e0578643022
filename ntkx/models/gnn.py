"""The graph network with sum aggregation and sum readout."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy import sparse

from ntkx.data.arrays import Array, whole_number
from ntkx.data.graphs import Graph, GraphSet, as_graphs
from ntkx.kernels.activations import ACTIVATIONS
from ntkx.kernels.bridge import stax
from ntkx.kernels.reference import in_blocks
from ntkx.models.base import Architecture
from ntkx.models.dense import Layer, Stds, checked_stds, dense, init_layers, per_layer


class Batch(NamedTuple):
    """All nodes in one list. `gathered` is their features after the first aggregation."""

    gathered: Any
    receivers: Any
    senders: Any
    weights: Any
    owners: Any
    sizes: Any


@dataclass(frozen=True)
class GNN(Architecture):
    """`blocks` × (sum over neighbours, then `hidden_layers` × (dense, ReLU)); sum over nodes; dense.

    With `self_loops` a node is its own neighbour, once. Messages follow the arrows of a directed
    graph, and edge weights are not used. `w_std` and `b_std` are a number, or one number for each of
    the blocks × hidden_layers + 1 dense layers.
    """

    blocks: int = 1
    hidden_layers: int = 1
    w_std: Stds = 1.0
    b_std: Stds = 0.0
    self_loops: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "blocks", whole_number(self.blocks, "blocks"))
        object.__setattr__(self, "hidden_layers", whole_number(self.hidden_layers, "hidden_layers"))
        object.__setattr__(self, "w_std", checked_stds(self.w_std, "w_std", self.depth + 1, zero=False))
        object.__setattr__(self, "b_std", checked_stds(self.b_std, "b_std", self.depth + 1, zero=True))

    @property
    def depth(self) -> int:
        """The number of ReLU layers."""
        return self.blocks * self.hidden_layers

    @property
    def stds(self) -> tuple[tuple[float, float], ...]:
        """(w_std, b_std) of each dense layer."""
        return per_layer(self.w_std, self.b_std, self.depth + 1)

    def mixing(self, graph: Graph) -> sparse.csr_array:
        """The matrix A of a block's aggregation, h ← A h."""
        if self.self_loops:
            return graph.adjacency.maximum(sparse.eye_array(graph.size, format="csr"))
        return graph.adjacency

    def prepare(self, values: Any, name: str, like: GraphSet | None = None) -> GraphSet:
        return as_graphs(values, name, like)

    def evaluate(self, x: GraphSet, z: GraphSet | None, kind: str, engine: str) -> Array:
        z = x if z is None else z
        nodes = 8 * -(-max(x.sizes.max(), z.sizes.max()) // 8)
        rows = max(1, 256 // nodes)
        return in_blocks(_reference(self, kind), self.padded(x, nodes), self.padded(z, nodes), rows)

    def padded(self, graphs: GraphSet, nodes: int) -> tuple[Array, Array, Array]:
        """Features, aggregation patterns and readout patterns for neural-tangents, padded to `nodes`.

        A bias gives padding nodes a state. The readout pattern is the identity on real nodes only.
        """
        features = np.zeros((len(graphs), nodes, graphs.graphs[0].features.shape[1]))
        patterns, real = np.zeros((2, len(graphs), nodes, nodes))
        for i, graph in enumerate(graphs):
            features[i, : graph.size] = graph.features
            patterns[i, : graph.size, : graph.size] = self.mixing(graph).toarray().T
            real[i, : graph.size, : graph.size] = np.eye(graph.size)
        return features, patterns, real

    def entry_error(self, engine: str) -> float:
        return self.depth * ACTIVATIONS["relu"].error

    def init(self, rng: np.random.Generator, width: int, x: GraphSet, outputs: int) -> list[Layer]:
        return init_layers(rng, [x.graphs[0].features.shape[1], *[width] * self.depth, outputs])

    def encode(self, x: GraphSet) -> Batch:
        mixing = sparse.block_diag([self.mixing(graph) for graph in x], format="coo")
        owners = np.repeat(np.arange(len(x)), x.sizes)
        gathered = mixing.tocsr() @ x.features
        return Batch(gathered, mixing.row, mixing.col, mixing.data, owners, x.sizes)

    def apply(self, params: list[Layer], batch: Batch) -> jax.Array:
        h = batch.gathered
        for index in range(self.depth):
            if index and index % self.hidden_layers == 0:
                h = jax.ops.segment_sum(batch.weights[:, None] * h[batch.senders], batch.receivers, len(h))
            h = ACTIVATIONS["relu"].function(dense(params[index], self.stds[index], h))
        # The output weights commute with the sum over nodes, and applying them first is far cheaper.
        (w_std, b_std), last = self.stds[-1], params[-1]
        pooled = jax.ops.segment_sum(dense(last, (w_std, 0.0), h), batch.owners, len(batch.sizes))
        return pooled + b_std * last[1][None]


@lru_cache(maxsize=128)
def _reference(net: GNN, kind: str) -> Callable[..., jax.Array]:
    layers = []
    for index, stds in enumerate(net.stds[:-1]):
        if index % net.hidden_layers == 0:
            layers.append(stax.Aggregate())
        layers += [stax.Dense(1, *stds), stax.Relu()]
    body = stax.serial(*layers)[2]
    readout = stax.serial(stax.Aggregate(), stax.GlobalSumPool(), stax.Dense(1, *net.stds[-1]))[2]

    def kernel(left: list[Array], right: list[Array]) -> jax.Array:
        nodes = body(left[0], right[0], pattern=(left[1], right[1]), diagonal_spatial=False)
        return readout(nodes, get=kind, pattern=(left[2], right[2]))

    return jax.jit(kernel)
