"""What torch and DGL do with a `BatchNorm1d`, they do with the layer."""

import copy
import importlib.resources

import pytest
import torch
from torch import nn
from torch.optim.swa_utils import update_bn
from torch.utils.checkpoint import checkpoint

import supernorm
from supernorm import AddSubgraphFactors, HeteroSuperNorm, SuperNorm, convert
from supernorm.errors import InputError
from supernorm.nn.convolutions.gcn import GCN
from supernorm.nn.convolutions.graphsage import GraphSage
from supernorm.nn.convolutions.graphsnn import GraphSNN
from supernorm.nn.layer import use_backend
from tests.graphs import BACKENDS, assert_all_close, dgl, noise, random_graph, uneven_batch, unsettle
from tests.nn.models import GIN, Custom, Passing


def beside_batchnorm():
    """Two models of one argument, whose norms have seen one batch."""
    plain = Custom(lambda self, h: self.norm(h), g=uneven_batch())
    plain(noise(23, 4) + 3)
    return convert(copy.deepcopy(plain), noise(23, 4)), plain


@pytest.mark.parametrize("frozen", [False, True])
def test_update_bn(frozen):
    ours, theirs = beside_batchnorm()
    for model in (ours, theirs):
        model.norm.track_running_stats = not frozen
        update_bn([noise(23, 4, seed=seed) * seed for seed in (1, 2, 3)], model)
    assert_all_close(ours.buffers(), theirs.buffers(), 1e-6)


def test_statistics_can_be_frozen_thawed_and_dropped_later():
    ours, theirs = beside_batchnorm()
    for change in (
        lambda model: setattr(model.norm, "track_running_stats", False),
        nn.Module.eval,
        lambda model: setattr(model.train().norm, "track_running_stats", True),
        lambda model: torch.func.replace_all_batch_norm_modules_(model.eval()),
        lambda model: setattr(model.train().norm, "track_running_stats", True),
    ):
        change(ours), change(theirs)
        assert_all_close(*([model(noise(23, 4)), *model.buffers()] for model in (ours, theirs)), 1e-5)


@pytest.mark.parametrize("train_bn", [False, True])
def test_lightning_freezes_it_as_batchnorm(train_bn):
    finetuning = pytest.importorskip("pytorch_lightning.callbacks").BaseFinetuning
    ours, theirs = beside_batchnorm()
    for model in (ours, theirs):
        finetuning.freeze(model, train_bn)
        model(noise(23, 4))
        assert {parameter.requires_grad for parameter in model.parameters()} == {train_bn}
    assert_all_close(ours.buffers(), theirs.buffers(), 1e-6)


def test_device_and_dtype_stand_where_batchnorms_do():
    ours, theirs = (
        kind(4, 1e-5, 0.1, True, True, "meta", torch.float64) for kind in (SuperNorm, nn.BatchNorm1d)
    )
    for name, tensor in ours.state_dict().items():
        expected = theirs.state_dict().get(name, theirs.weight)
        assert (tensor.device, tensor.dtype) == (expected.device, expected.dtype)
    ours.to_empty(device="cpu").reset_parameters()
    ours.calibration_weight.data.zero_()
    torch.testing.assert_close(ours(uneven_batch(), noise(23, 4)), nn.BatchNorm1d(4)(noise(23, 4)))
    assert nn.utils.skip_init(HeteroSuperNorm, {"a": 4}, dtype=torch.half)["a"].weight.dtype == torch.half
    with pytest.raises(InputError, match="floating-point"):
        SuperNorm(4, dtype=torch.long)


def test_a_layer_on_the_meta_device_gives_shapes_and_takes_a_checkpoint():
    graph, trained = uneven_batch(), unsettle(SuperNorm(4))
    with torch.device("meta"):
        layer = SuperNorm(4)
        assert layer(graph, torch.empty(23, 4)).shape == (23, 4)
    layer.load_state_dict(trained.state_dict(), assign=True)
    assert torch.equal(layer(graph, noise(23, 4)), trained(graph, noise(23, 4)))


def test_type_checkers_may_read_the_package():
    assert (importlib.resources.files("supernorm") / "py.typed").is_file()


def test_nodes_can_be_dropped_afterwards():
    transformed = AddSubgraphFactors()(graph := random_graph(30, 60))
    SuperNorm(4)(graph, noise(30, 4))
    for each in (transformed, graph):
        assert 0 < dgl.DropNode(0.5)(each).num_nodes() < 30


def edit_in_inference_mode(graph):
    with torch.inference_mode():
        graph.ndata["subgraph_factor"] = graph.ndata["subgraph_factor"].clone()
        SuperNorm(4)(graph, noise(23, 4))
        graph.ndata["subgraph_factor"][3] = 7


@pytest.mark.parametrize(
    "edit",
    [
        lambda graph: graph.ndata["subgraph_factor"].data[3].fill_(7),
        lambda graph: graph.ndata["subgraph_factor"].numpy().put(3, 7),
        lambda graph: setattr(graph.ndata["subgraph_factor"], "data", noise(46).exp()[::2]),
        edit_in_inference_mode,
    ],
)
def test_factors_edited_behind_torchs_back_are_noticed(edit):
    graph, fresh, layer = AddSubgraphFactors()(uneven_batch()), uneven_batch(), unsettle(SuperNorm(4))
    before = layer(graph, noise(23, 4))
    edit(graph)
    fresh.ndata["subgraph_factor"] = graph.ndata["subgraph_factor"].clone()
    assert torch.equal(layer(graph, noise(23, 4)), layer(fresh, noise(23, 4)))
    assert not torch.equal(layer(graph, noise(23, 4)), before)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("kind", "field"), [(GCN, "weight"), (GraphSage, "weight"), (GraphSNN, "overlap")])
def test_learned_edge_weights_get_their_gradient(kind, field, backend):
    graph, layer = random_graph(6, 10), unsettle(use_backend(kind(3, 4), backend)).eval()
    exact = copy.deepcopy(layer).double()
    use_backend(exact, "torch")

    def loss(layer, weights):
        graph.edata[field] = weights
        return layer(graph, noise(6, 3, dtype=weights.dtype)).sin().sum()

    weights, steps = noise(10).exp().requires_grad_(), 1e-6 * torch.eye(10, dtype=torch.float64)
    for _ in range(2):
        constant = weights.detach().double()
        slopes = [(loss(exact, constant + step) - loss(exact, constant - step)) / 2e-6 for step in steps]
        found = loss(layer, weights)
        found = [found, *torch.autograd.grad(found, weights)]
        assert_all_close(found, [loss(exact, constant), torch.stack(slopes)], 1e-4)
        weights.data += 0.5


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.linear, self.norm = Passing(), nn.Linear(4, 4), nn.BatchNorm1d(4)

    def forward(self, graph, h):
        return self.norm(self.linear(self.conv(graph, h))).sin()


def blocks(self, graph, h, run=lambda function, *given: function(*given)):
    h = run(self.first, dgl.add_self_loop(graph), h)  # which has lost the batch's boundaries
    return run(lambda h: self.norm(self.norm(h).sin()).cos(), h)


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("what", ["parts", "model", "both calls"])
def test_checkpointing_two_calls_on_graphs_of_one_size(what, reentrant):
    graphs = uneven_batch(), uneven_batch((20, 3), seed=5)
    model, results = unsettle(convert(Custom(blocks, first=Block()), graphs[0], noise(23, 4))), []
    for run in (lambda f, *given: f(*given), lambda *given: checkpoint(*given, use_reentrant=reentrant)):
        model.zero_grad()
        h = noise(23, 4).requires_grad_()
        if what == "both calls":
            output = run(lambda h: model(graphs[0], h) * model(graphs[1], h), h)
        else:
            output = torch.mul(*(model(g, h, run) if what == "parts" else run(model, g, h) for g in graphs))
        output.sum().backward()
        results.append([h.grad, *(parameter.grad for parameter in model.parameters())])
    assert_all_close(*results, 1e-6)


def test_checkpointing_refuses_to_guess_between_two_graphs():
    def forward(self, graphs, h):
        return sum(checkpoint(self.norm, self.conv(graph, h), use_reentrant=False) for graph in graphs)

    graphs = [random_graph(12, 40, seed) for seed in (0, 1)]
    loss = convert(Custom(forward), graphs, noise(12, 4))(graphs, noise(12, 4)).sum()
    with pytest.raises(InputError, match="inside the checkpointed function"):
        loss.backward()


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_torch_func():
    graph, layer, features = uneven_batch(), unsettle(SuperNorm(4)).eval(), noise(3, 23, 4)

    def loss(parameters, h):
        return torch.func.functional_call(layer, parameters, (graph, h)).sin().sum()

    parameters = dict(layer.named_parameters())
    found = torch.func.vmap(torch.func.grad(loss), (None, 0))(parameters, features)
    _, slope = torch.func.jvp(lambda h: loss(parameters, h), (features[0],), (features[1],))
    for number, h in enumerate(features):
        expected = torch.autograd.grad(loss(parameters, h), list(parameters.values()))
        assert_all_close([each[number] for each in found.values()], expected, 1e-4)
    (gradient,) = torch.autograd.grad(loss(parameters, h := features[0].clone().requires_grad_()), h)
    assert_all_close([slope], [(gradient * features[1]).sum()], 1e-4)


@pytest.mark.skipif(torch.__version__ < "2.9", reason="needs a newer torch.compile")
def test_a_dgl_graph_with_factors_compiles_as_one_graph():
    layer = unsettle(SuperNorm(4))
    twin = copy.deepcopy(layer)
    compiled = torch.compile(twin, backend="eager", fullgraph=True)
    for seed, sizes in enumerate([(7, 1, 12, 3), (2, 0, 20, 1)]):
        graph = AddSubgraphFactors()(uneven_batch(sizes, seed))
        found = compiled(graph, noise(23, 4))
        assert_all_close([found, *twin.buffers()], [layer(graph, noise(23, 4)), *layer.buffers()], 1e-5)
    with pytest.raises(Exception, match="AddSubgraphFactors"):
        compiled(uneven_batch(), noise(23, 4))


@pytest.mark.filterwarnings("ignore")
def test_a_dgl_graph_is_never_baked_into_a_trace():
    model = beside_batchnorm()[0].eval()
    with pytest.raises(InputError, match="keep the example's"):
        torch.jit.trace(model, noise(23, 4))
    with pytest.raises(InputError, match=r"torch\.export"):
        torch.jit.script(SuperNorm(4))


@pytest.mark.parametrize(
    ("norm", "words"),
    [(nn.LayerNorm(4), r"LayerNorm (norm). Only a BatchNorm1d"), (nn.Identity(), "no norm layer")],
)
def test_convert_says_why_it_found_nothing(norm, words, capsys):
    model = Custom(lambda self, graph, h: self.norm(h), norm=norm)
    convert(model, uneven_batch(), noise(23, 4))
    assert words in (printed := capsys.readouterr().out)
    assert "put supernorm.SuperNorm(width) there" in printed
    with pytest.warns(UserWarning, match="changed nothing"):
        convert(model, uneven_batch(), noise(23, 4), verbose=False)


def test_a_quiet_convert_warns_if_it_keeps_every_norm():
    model = Custom(lambda self, graph, h: self.norm(h[:5]), norm=nn.BatchNorm1d(4))
    with pytest.warns(UserWarning, match="changed nothing. norm is kept"):
        convert(model, uneven_batch(), noise(23, 4), verbose=False)


def test_torchs_own_synchronising_fails_at_the_next_call_and_ours_keeps_the_layers():
    inputs = uneven_batch(), noise(23, 4)
    direct = Custom(lambda self, graph, h: self.norm(graph, h), norm=SuperNorm(4, affine=False))
    for model in (unsettle(convert(GIN(), *inputs)), direct):
        with pytest.raises(InputError, match=r"supernorm\.convert_sync_batchnorm"):
            nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(model))(*inputs)
        model.head = nn.BatchNorm1d(2)
        ours = supernorm.convert_sync_batchnorm(copy.deepcopy(model))
        assert isinstance(ours.head, nn.SyncBatchNorm)
        assert torch.equal(ours(*inputs), model(*inputs))
    assert nn.SyncBatchNorm.convert_sync_batchnorm(GIN())(*inputs).shape == (4, 2)
