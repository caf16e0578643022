"""Ordinary networks, generators and Adam: the parts of the paper's experiments, to combine as you like.

These networks are trained in float32, outside the NTK regime. The names in `__all__` are public.
"""

from ntkx.parts.adam import Trained, train_adam
from ntkx.parts.bodies import BodyBatch, n_body_task, simulate
from ntkx.parts.dense import NALU, DenseNetwork
from ntkx.parts.families import FAMILIES, random_graphs
from ntkx.parts.graph_batch import GraphBatch
from ntkx.parts.graph_tasks import max_degree_task, shortest_path_task
from ntkx.parts.message_passing import InteractionNetwork, MessagePassing
from ntkx.parts.points import random_points, target_function
from ntkx.parts.scores import mape

__all__ = [
    "FAMILIES",
    "NALU",
    "BodyBatch",
    "DenseNetwork",
    "GraphBatch",
    "InteractionNetwork",
    "MessagePassing",
    "Trained",
    "mape",
    "max_degree_task",
    "n_body_task",
    "random_graphs",
    "random_points",
    "shortest_path_task",
    "simulate",
    "target_function",
    "train_adam",
]
