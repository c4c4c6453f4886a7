"""Stock layers of DGL, PyG and torch inside our networks."""

import numpy as np
import pytest
import scipy.sparse
import torch

from supernorm.config.custom_layers import with_class
from supernorm.data.prepared import dataset_of, fields_of
from supernorm.errors import LayerError
from supernorm.graph.structure import Matrix
from supernorm.nn.adapters import Adapter
from supernorm.nn.blocks import Blocks
from supernorm.nn.layer_checks import try_layer
from supernorm.nn.sizes import Sizes
from supernorm.ops.backends import choose
from supernorm.settings import ModelSettings, NormSettings
from supernorm.settings.custom import CustomLayer
from tests.graphs import dgl, needs_dgl, noise, plain_batch, uneven_batch
from tests.specs import CPU, custom, tiny, trainer_for


def adapter(target, call, inputs=None, **options):
    return Adapter(CustomLayer(target=target, call=call, options=options, source=""), 4, inputs)


@needs_dgl
def test_a_dgl_layer_sees_the_batch_and_plain_features():
    graph, features = uneven_batch(), noise(23, 16)
    layer = adapter("dgl.nn.SAGEConv", "dgl", 16, aggregator_type="mean")
    deferred = choose("fused", CPU).relu_dropout_for_linear(features, 1e-12, True)
    for given in (features.relu(), deferred, Matrix.of(scipy.sparse.csr_matrix(features.relu().numpy()))):
        torch.testing.assert_close(layer(graph, given), layer.layer(graph, features.relu()))
    seen = []
    layer.layer.register_forward_pre_hook(lambda _, arguments: seen.extend(dgl.unbatch(arguments[0])))
    layer(graph, features)
    assert [(each.num_nodes(), each.num_edges()) for each in seen] == [(7, 12), (1, 0), (12, 22), (3, 4)]


@pytest.mark.filterwarnings("ignore")
def test_pyg_layers_get_the_owners_or_the_edges():
    pytest.importorskip("torch_geometric")
    batch, features = plain_batch([4, 9]), noise(13, 4)
    found = adapter("torch_geometric.nn.GraphSizeNorm", "pyg")(batch, features)
    torch.testing.assert_close(found, torch.cat([features[:4] / 2, features[4:] / 3]))
    layer, sums = adapter("torch_geometric.nn.GraphConv", "pyg", 4), torch.zeros(13, 4)
    for source, target in zip(batch.edges.source, batch.edges.target, strict=True):
        sums[target] += features[source]
    torch.testing.assert_close(
        layer(batch, features), layer.layer.lin_rel(sums) + layer.layer.lin_root(features)
    )


def test_the_width_goes_to_the_argument_that_no_option_fills():
    assert adapter("torch.nn.GroupNorm", "torch", num_groups=2).layer.num_channels == 4
    assert adapter("torch.nn.Dropout", "torch").layer.p == 0.5


def test_a_dgl_layer_is_refused_where_dgl_does_not_run():
    with pytest.raises(LayerError, match="no installed DGL runs on meta"):
        try_layer("norm", custom("torch.nn.LayerNorm", "dgl"), 4, torch.device("meta"))


def test_our_own_layer_as_a_users_class_trains_as_it_does_by_name():
    named = tiny(norm="supernorm")
    layer = custom("supernorm.SuperNorm", "dgl", reads_factors=True)
    specs = named, tiny(norm="custom", norm__custom=layer)
    expected, found = (next(trainer_for(spec, backend="torch").epochs()) for spec in specs)
    assert found == expected


@pytest.mark.parametrize("dataset", ["zinc", "imdb-binary", "cora"])
def test_the_controls_feed_the_log_factor_or_size_to_the_network(dataset):
    data = dataset_of((spec := tiny(dataset, norm="batchnorm-factor")).dataset)
    fields, sizes = fields_of(data, spec)[0], np.diff(data.node_offsets)
    assert np.exp(fields["extra_input"][:, 0]) == pytest.approx(fields["subgraph_factor"], rel=1e-5)
    found = fields_of(data, tiny(dataset, norm="batchnorm-size"))[0]["extra_input"]
    assert np.exp(found[data.node_offsets[:-1], 0]) == pytest.approx(sizes, rel=1e-5)
    trainer = trainer_for(spec, backend="torch")
    graph, features = trainer.task.packed.whole()
    before = trainer.network.eval()(graph, features)
    graph.fields["extra_input"] = graph["extra_input"] + 1
    assert not torch.allclose(before, trainer.network(graph, features))


class GPS(torch.nn.Module):
    _call_ = "pyg"

    def __init__(self, inputs, width):
        from torch_geometric.nn import GINEConv, GPSConv

        super().__init__()
        self.layer = GPSConv(width, GINEConv(torch.nn.Linear(width, width)), heads=2)

    def forward(self, x, edge_index, batch, edge_attr):
        return self.layer(x, edge_index, batch, edge_attr=edge_attr)


class SumOfBonds(torch.nn.Module):
    takes_edges = True

    def __init__(self, inputs, width):
        super().__init__()

    def forward(self, graph, h):
        return dgl.ops.copy_e_sum(graph, graph.edata["feat"])


class OverDegrees(torch.nn.Module):
    _call_ = "pyg"

    def forward(self, x, edge_index):
        return x / (1 + torch.bincount(edge_index[1], minlength=len(x)))[:, None]


def one_block(group="model", **layer):
    """With the layer's settings as a command composes them."""
    settings = {"model": {"name": "gcn"}, "norm": {"name": "none"}}
    settings[group] = with_class(group, layer, (), with_edge_features=True)
    parts = {"layers": 1, "width": 4, "edge_features": True, "input_stage": "linear"}
    model, norm = ModelSettings(**settings["model"], **parts), NormSettings(**settings["norm"])
    return Blocks(model, norm, Sizes(1, edge_vocabulary=(3,)), bare_end=True).eval()


@pytest.mark.filterwarnings("ignore")
def test_a_gps_layer_gets_the_bonds_and_attends_within_each_graph():
    pytest.importorskip("torch_geometric")
    blocks, graph, features = one_block(_target_=f"{__name__}.GPS"), plain_batch([4, 9]), noise(13, 4)
    inside = graph.edges.target < 4
    ends = torch.stack([graph.edges.source, graph.edges.target]).long()[:, inside]
    bonds = blocks.edge_encoder.table[graph["categories"][inside, 0]]
    alone = blocks.convolutions[0].layer.layer(features[:4], ends, edge_attr=bonds)
    torch.testing.assert_close(blocks(graph, features)[:4], alone)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("options", "edge_terms"), [({}, 1), ({"edge_dim": 4}, 0)])
def test_the_edge_features_reach_a_pyg_layer_or_else_its_output(options, edge_terms):
    pytest.importorskip("torch_geometric")
    blocks = one_block(_target_="torch_geometric.nn.TransformerConv", _call_="pyg", **options)
    blocks(plain_batch(), noise(23, 4)).square().sum().backward()
    assert len(blocks.edge_terms) == edge_terms
    assert blocks.edge_encoder.table.grad.all()


@needs_dgl
def test_a_dgl_layer_finds_the_encoded_edges():
    blocks, graph = one_block(_target_=f"{__name__}.SumOfBonds"), plain_batch()
    bonds = blocks.edge_encoder.table[graph["categories"][:, 0]]
    expected = torch.zeros(23, 4).index_add(0, graph.edges.target, bonds)
    torch.testing.assert_close(blocks(graph, noise(23, 4)), expected)


def test_a_pyg_norm_gets_the_edges_if_it_names_them():
    (norm,), graph = one_block("norm", _target_=f"{__name__}.OverDegrees").norms, plain_batch()
    torch.testing.assert_close(
        norm(graph, noise(23, 4)), noise(23, 4) / (1 + graph.degrees(torch.float32))[:, None]
    )
