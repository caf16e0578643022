"""Read graphs from TU-format directories, GraphML files and edge lists."""

import io
import math
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import networkx as nx
import numpy as np

from ntkx.data.tables.files import decode, quote, read_bytes
from ntkx.data.tables.names import listing
from ntkx.data.tables.reader import naming
from ntkx.errors import InputError

T = TypeVar("T")

_SUFFIXES = (".graphml", ".xml", ".edgelist", ".edges", ".el", ".txt", ".csv", ".tsv")
_TU_FILE = re.compile(r"(.+)_(?:A|graph_indicator)\.txt")
_HEADERS = {("source", "target"), ("from", "to"), ("src", "dst"), ("node1", "node2")}
_INTEGER = re.compile(r"-?[0-9]{1,18}")


def read_graphs(path: str | os.PathLike[str]) -> list[nx.Graph]:
    """Read a TU-format directory, a GraphML file, an edge list, or a directory of such files.

    Graphs are undirected and unweighted: an edge listed in either direction, or repeatedly, is one edge.
    Node features are float64 vectors in the attribute `x`. TU node labels go to the attribute `label`,
    and graph labels to `graph.graph["label"]`.
    """
    path = Path(path)
    if path.is_dir():
        graphs = _read_directory(path)
    elif _TU_FILE.fullmatch(path.name) and _tu_file(path, "graph_indicator").exists():
        raise InputError(f"{str(path)!r} is one part of a TU data set. Give its directory instead.")
    else:
        graphs = _read_file(path)
    with naming(path):
        _check_features(graphs)
    return graphs


def _read_directory(path: Path) -> list[nx.Graph]:
    try:
        entries = [entry for entry in path.iterdir() if not entry.name.lower().startswith((".", "readme"))]
    except OSError as error:
        raise InputError(f"{str(path)!r} cannot be opened ({error.strerror}). Check the path.") from None
    entries.sort(key=lambda entry: (re.sub(r"\d+", lambda m: m[0].zfill(20), entry.name), entry.name))
    sets = {match[1]: entry for entry in entries if (match := _TU_FILE.fullmatch(entry.name))}
    if len(sets) > 1:
        raise InputError(f"{str(path)!r} holds the TU data sets {listing(list(sets))}. Keep one a directory.")
    if sets:
        return _read_tu(*sets.values())
    files = [entry for entry in entries if entry.is_file() and entry.suffix.lower() in _SUFFIXES]
    others = listing(sorted(entry.name for entry in set(entries) - set(files)))
    if not files:
        raise InputError(
            f"{str(path)!r} holds no graph files{others and ', only ' + others}. "
            f"Give the directory that has NAME_A.txt, or files ending in {', '.join(_SUFFIXES)}."
        )
    if others:
        warnings.warn(f"{str(path)!r}: skipped {others}, which are not graph files.", stacklevel=3)
    return [graph for file in files for graph in _read_file(file)]


def _read_file(path: Path) -> list[nx.Graph]:
    with naming(path):
        data = read_bytes(path)
        if path.suffix.lower() in (".graphml", ".xml") or b"<graphml" in data[:4096]:
            graphs, weighted = _read_graphml(data)
        else:
            graphs, weighted = _read_edge_list(decode(data)[0])
        for number, graph in enumerate(graphs, 1):
            if len(graph) == 0:
                raise InputError(f"graph {number} has no nodes. Add a node, or remove the graph.")
    if weighted:
        warnings.warn(f"{str(path)!r}: edge weights are not used; each edge counts once.", stacklevel=3)
    return graphs


def _check_features(graphs: list[nx.Graph]) -> None:
    first: tuple[int, str] | None = None
    for number, graph in enumerate(graphs, 1):
        for node, x in graph.nodes(data="x", default=()):
            first = first or (len(x), f"node {quote(node)} of graph {number}")
            if len(x) != first[0]:
                raise InputError(
                    f"node {quote(node)} of graph {number} has {len(x)} features, but {first[1]} has "
                    f"{first[0]}. Give every node the same number, or none."
                )


def _features(value: object) -> np.ndarray:
    text = str(value).strip().strip("[]()").strip().replace("\u2212", "-")
    try:
        numbers = [float(part) for part in re.split(r"\s*,\s*|\s+", text)]
    except ValueError:
        numbers = [math.nan]
    if "_" in text or not all(map(math.isfinite, numbers)):
        raise InputError(f"{quote(value)} is not a list of finite numbers. Write features as in '0.5, 2'.")
    return np.array(numbers)


def _read_graphml(data: bytes) -> tuple[list[nx.Graph], bool]:
    if b"xmlns=" not in data:  # networkx finds nothing without the namespace.
        data = data.replace(b"<graphml", b'<graphml xmlns="http://graphml.graphdrawing.org/xmlns"', 1)
    try:
        originals = list(nx.readwrite.graphml.GraphMLReader()(path=io.BytesIO(data)))
    except Exception as error:  # networkx passes on whatever the XML parser and its conversions raise.
        raise InputError(f"it is not valid GraphML ({quote(error)}). Export it again.") from None
    if not originals:
        raise InputError("it has no GraphML <graph> element. Export it as GraphML.")
    graphs = []
    for original in originals:
        graph = nx.Graph()
        graph.graph.update(original.graph)
        defaults = graph.graph.pop("node_default", {})
        graph.graph.pop("edge_default", None)
        for node, own in original.nodes(data=True):
            attributes = defaults | own
            if "x" in attributes:
                try:
                    attributes["x"] = _features(attributes["x"])
                except InputError as error:
                    raise InputError(f"node {quote(node)}, attribute 'x': {error}") from None
            graph.add_nodes_from([(node, attributes)])
        graph.add_edges_from(original.edges())
        graphs.append(graph)
    return graphs, any(w != 1 for g in originals for *_, w in g.edges(data="weight", default=1))


def _read_edge_list(text: str) -> tuple[list[nx.Graph], bool]:
    rows, weighted = [], False
    for number, line in enumerate(text.split("\n"), 1):
        # networkx writes each edge's attributes after it, as a dictionary.
        content, _, attributes = re.sub(r"(^|\s)[#%].*", "", line).partition(" {")
        weighted = weighted or "weight" in attributes
        content = content.strip()
        parts = re.split(r"[,;\t]", content) if re.search(r"[,;\t]", content) else content.split()
        nodes = [part.strip().strip('"') for part in parts]
        while nodes and not nodes[-1]:
            nodes.pop()
        if len(nodes) > 2 or "" in nodes:
            raise InputError(
                f"line {number}, {quote(line)}, is not an edge. Write two nodes a line, with no weight, "
                "or one node for an isolated one."
            )
        if nodes:
            rows.append((number, nodes))
    if rows and tuple(node.lower() for node in rows[0][1]) in _HEADERS:
        del rows[0]
    integers = [[bool(_INTEGER.fullmatch(node)) for node in nodes] for _, nodes in rows]
    if len(rows) > 1 and not any(integers[0]) and all(map(all, integers[1:])):
        raise InputError(
            f"line {rows[0][0]}, {quote(' '.join(rows[0][1]))}, may be a header or an edge. "
            "Delete a header, or write it as 'source,target'."
        )
    convert = int if all(map(all, integers)) else str
    graph = nx.Graph()
    for _, nodes in rows:
        nx.add_path(graph, [convert(node) for node in nodes])
    return [graph], weighted


def _tu_file(sibling: Path, part: str) -> Path:
    return sibling.with_name(_TU_FILE.sub(rf"\1_{part}.txt", sibling.name))


def _read_lines(path: Path, parse: Callable[[str], T], count: int | None = None, of: str = "") -> list[T]:
    """One value a line. A line's position says what it describes, so only the last lines may be empty."""
    with naming(path):
        text = decode(read_bytes(path))[0].rstrip()
        values = []
        for number, line in enumerate(text.split("\n") if text else [], 1):
            try:
                values.append(parse(line.strip()))
            except InputError as error:
                raise InputError(f"line {number}: {error}") from None
        if count is not None and len(values) != count:
            raise InputError(
                f"it has {len(values)} lines, but the graph indicator gives {count} {of}s. "
                f"Write one line a {of}. A graph needs at least one node."
            )
    return values


def _index(text: str) -> int:
    if not _INTEGER.fullmatch(text) or int(text) < 1:
        raise InputError(f"{quote(text)} is not an index. Use whole numbers that count from 1.")
    return int(text)


def _label(text: str) -> int | float | tuple[int | float, ...]:
    if _INTEGER.fullmatch(text):
        return int(text)
    try:
        labels = tuple(int(v) if v.is_integer() else v for v in _features(text).tolist())
    except InputError:
        raise InputError(f"{quote(text)} is not a label. Write a number on every line.") from None
    return labels[0] if len(labels) == 1 else labels


def _read_tu(sibling: Path) -> list[nx.Graph]:
    indicator = _tu_file(sibling, "graph_indicator")
    owners = _read_lines(indicator, _index)
    used = set(owners)
    if not used or max(used) > len(used):
        empty = min(set(range(1, len(used) + 2)) - used)
        raise InputError(f"{str(indicator)!r}: graph {empty} has no nodes. Number the graphs without gaps.")
    graphs = [nx.Graph() for _ in used]
    nodes = []  # For each node of the file: its graph, and its number there.
    for owner in owners:
        graph = graphs[owner - 1]
        nodes.append((graph, len(graph)))
        graph.add_node(len(graph))

    def add_edge(line: str) -> None:
        if not line:
            return
        ends = [_index(part) for part in re.split(r"\s*[,;]\s*|\s+", line)]
        if len(ends) != 2 or max(ends) > len(nodes):
            raise InputError(f"{quote(line)} is not an edge. Write two nodes between 1 and {len(nodes)}.")
        (graph, u), (other, v) = (nodes[end - 1] for end in ends)
        if graph is not other:
            raise InputError(
                f"the edge {quote(line)} joins graphs {owners[ends[0] - 1]} and {owners[ends[1] - 1]}. "
                "Correct the edge or the graph indicator."
            )
        graph.add_edge(u, v)

    _read_lines(_tu_file(sibling, "A"), add_edge)
    parts: list[tuple[str, str, Callable[[str], object]]] = [
        ("node_labels", "label", _label),
        ("node_attributes", "x", _features),
    ]
    for part, attribute, parse in parts:
        if (file := _tu_file(sibling, part)).exists():
            for (graph, node), value in zip(nodes, _read_lines(file, parse, len(nodes), "node"), strict=True):
                graph.nodes[node][attribute] = value
    if (file := _tu_file(sibling, "graph_labels")).exists():
        for graph, label in zip(graphs, _read_lines(file, _label, len(graphs), "graph"), strict=True):
            graph.graph["label"] = label
    return graphs
