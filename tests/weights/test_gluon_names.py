"""Files whose names carry Gluon's and Module's counters. Layers have one shape, so only names can place them."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

from networks.structure import parameters
from tests.support import blobs, make, sequence
from trainer import InputError, build_network, mx
from trainer.checkpoints.formats import encode_params
from trainer.weights.matching import match_weights
from trainer.weights.readers import Weights, read_weights

nn = mx.gluon.nn


def unscoped(layers=3):
    return sequence(*(nn.Dense(3, in_units=3) for _ in range(layers)))


def scoped(prefix=None):
    network = nn.HybridSequential(prefix=prefix)
    with network.name_scope():
        network.add(nn.Dense(3, in_units=3), nn.BatchNorm(in_channels=3), nn.Dense(3, in_units=3))
    return network


def filled(network):
    """Each parameter holds a number of its own."""
    network.initialize()
    for number, parameter in enumerate(parameters(network).values(), 1):
        parameter.set_data(mx.nd.full(parameter.shape, number))
    return network


def numbers(arrays):
    return {name: int(array.flat[0]) for name, array in arrays.items()}


def placed(layers, network, name_map=None):
    """For a file with a weight for each of `layers`: by our layer, which of them it gets."""
    arrays = {f"{layer}_weight": np.full((3, 3), number) for number, layer in enumerate(layers)}
    match = match_weights(network, Weights(Path("old.params"), arrays), name_map or {}, [])
    return {name.removesuffix(".weight"): layers[number] for name, number in numbers(match.arrays).items()}, match


def fresh(build, made_before=0):
    with mx.name.NameManager():
        unscoped(made_before)
        return build()


def save_export(network, path):
    network.hybridize()
    network(mx.nd.ones((2, 3)))
    network.export("exported")
    Path("exported-0000.params").rename(path)


@pytest.mark.filterwarnings("ignore:save_params is deprecated")
@pytest.mark.parametrize("build", [unscoped, scoped, lambda: scoped("mine_")])
@pytest.mark.parametrize("made_before", [(0, 0), (1, 0), (0, 1), (9, 2)])
def test_every_way_of_saving_is_read_wherever_the_counters_start(build, made_before):
    source, network = filled(fresh(build, made_before[0])), fresh(build, made_before[1])
    expected = numbers({name: parameter.data().asnumpy() for name, parameter in parameters(source).items()})
    savers = [source.save_parameters, source.collect_params().save, lambda path: save_export(source, path)]
    for save in savers + ([] if build is unscoped else [source.save_params]):
        save("old.params")
        match = match_weights(network, read_weights(Path("old.params")), {}, [])
        assert numbers(match.arrays) == expected and not match.unused


def test_init_from_restores_all_and_says_what_it_renumbered(capfd):
    filled(fresh(unscoped, 1)).collect_params().save("old.params")
    run = make(net=fresh(unscoped), dataset=blobs(features=3), init_from="old.params", quiet=False)
    assert [run.inspector.parameter(f"{layer}.weight")[0, 0] for layer in range(3)] == [1, 3, 5]
    log = capfd.readouterr().err
    assert "Restored 6 of 6" in log and "dense1 as dense0, dense2 as dense1, dense3 as dense2" in log


def test_modules_names_reach_a_block():
    layer = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc1")
    graph = mx.sym.FullyConnected(mx.sym.BatchNorm(layer, name="bn1"), num_hidden=3, name="fc2")
    names = [f"arg:{name}" for name in graph.list_arguments()[1:]] + [f"aux:{n}" for n in graph.list_auxiliary_states()]
    arrays = {name: np.full((3, 3) if "weight" in name else 3, number, "f") for number, name in enumerate(names)}
    Path("old.params").write_bytes(encode_params(arrays))
    found = numbers(match_weights(scoped(), read_weights(Path("old.params")), {}, []).arrays)
    assert len(found) == 8 and (found["0.weight"], found["2.weight"], found["1.running_var"]) == (0, 4, 7)


@pytest.mark.parametrize("in_scope", [True, False])
def test_a_zoo_network_whose_head_was_replaced_is_read(in_scope):
    source = build_network("cifar_resnet20_v1", 10)
    with source.name_scope() if in_scope else mx.name.NameManager():
        source.output = nn.Dense(2)
    names = {parameter.name: name for name, parameter in parameters(source).items()}
    arrays = {
        full: np.full([size or 1 for size in source.collect_params()[full].shape], n) for n, full in enumerate(names)
    }
    arrays[source.output.weight.name] = np.full((2, 64), len(names) - 2)
    match = match_weights(build_network("cifar_resnet20_v1", 2), Weights(Path("old.params"), arrays), {}, [])
    assert numbers(match.arrays) == {name: number for number, name in enumerate(names.values())}


def test_a_doubt_is_a_question_that_the_name_map_answers():
    with pytest.raises(
        InputError, match=r"it has dense1, dense2 where the network has dense0, dense1, dense2.*name_map"
    ):
        placed(["dense1", "dense2"], fresh(unscoped))
    found, _ = placed(["dense1", "dense2"], fresh(unscoped), {"dense1": "0", "dense2": "2"})
    assert found == {"0": "dense1", "2": "dense2"}
    with pytest.raises(InputError, match="not stored in the order of their counters"):
        placed(["dense3", "dense1", "dense2"], fresh(unscoped))  # the first layer may have been replaced


def test_fewer_layers_go_by_their_counters_with_a_warning(caplog):
    found, match = placed(["dense0", "dense1"], fresh(unscoped, 1))
    match.tell_of_guesses(Path("old.params"))
    assert found == {"0": "dense0", "1": "dense1"} and "matched by their counters" in caplog.text


def test_numbers_that_the_user_wrote_are_no_counters():
    network = sequence(*(nn.Dense(3, in_units=3, prefix=f"stage{number}_") for number in (2, 3)))
    found, match = placed(["stage1", "stage2"], network)
    assert found == {"0": "stage2"} and match.unused == ["stage1_weight"]


def test_a_graph_takes_its_own_names_or_those_of_another_export_of_itself():
    data = mx.sym.var("data", dtype="float32")
    network = nn.SymbolBlock(fresh(lambda: unscoped(2), 1)(data), data)
    layers = {parameter.name: name for name, parameter in parameters(network).items()}
    for made_before, count, expected in (2, 2, [1, 3]), (0, 2, [1, 3]), (0, 3, [3, 5]):
        source = filled(fresh(partial(unscoped, count), made_before))
        arrays = {name: parameter.data().asnumpy() for name, parameter in source.collect_params().items()}
        found = numbers(match_weights(network, Weights(Path("old.params"), arrays), {}, []).arrays)
        assert [found[layers[f"dense{layer}_weight"]] for layer in (1, 2)] == expected
