"""Reads labelled graphs as JSON, and prints GraKeL's distances between them and the time its kernel took."""

import json
import math
import sys
import time

from grakel.kernels import VertexHistogram, WeisfeilerLehman

graphs = []
for graph in json.load(sys.stdin)["graphs"]:
    neighbours: dict[int, list[int]] = {vertex: [] for vertex in range(len(graph["labels"]))}
    for a, b in graph["edges"]:
        neighbours[a].append(b)
        neighbours[b].append(a)
    graphs.append([neighbours, dict(enumerate(graph["labels"]))])

start = time.perf_counter()
kernel = WeisfeilerLehman(n_iter=5, base_graph_kernel=VertexHistogram).fit_transform(graphs)
seconds = time.perf_counter() - start

runs = range(len(graphs))
distances = [[math.sqrt(kernel[a][a] + kernel[b][b] - 2 * kernel[a][b]) for b in runs] for a in runs]
json.dump({"seconds": seconds, "distances": distances}, sys.stdout)
