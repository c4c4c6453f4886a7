import dgl
import numpy as np
import torch

from supernorm.data import load_dataset
from supernorm.data.batching import PackedGraphs
from supernorm.factors.segments import segments


def test_a_batch_equals_what_dgl_makes_of_the_same_graphs():
    dataset = load_dataset("ogbg-molhiv", generated=True)
    fields = {"id": np.arange(dataset.num_nodes)}, {"id": np.arange(len(dataset.source))}
    chosen, graphs = np.array([7, 0, 39, 8]), []
    for index in chosen:
        nodes, edges = (
            range(*offsets[index : index + 2]) for offsets in (dataset.node_offsets, dataset.edge_offsets)
        )
        graph = dgl.graph(
            (dataset.source[edges] - nodes[0], dataset.target[edges] - nodes[0]), num_nodes=len(nodes)
        )
        graph.ndata["id"], graph.edata["id"] = torch.tensor(nodes), torch.tensor(edges)
        graphs.append(graph.long())
    expected = dgl.batch(graphs)

    found, features = PackedGraphs(dataset, *fields, torch.device("cpu")).batch(chosen)

    def parts(graph):
        ends = [end.long() for end in graph.edges()]
        sizes = graph.batch_num_nodes().long(), graph.batch_num_edges().long()
        return *ends, *sizes, graph.ndata["id"], graph.edata["id"], segments(graph).owner

    torch.testing.assert_close(parts(found), parts(expected))
    assert np.array_equal(features, dataset.node_features[expected.ndata["id"]])
