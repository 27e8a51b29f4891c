"""`gimlet plan` for ranks that are never launched."""

import itertools
import json

import numpy as np
import pytest

CONFIG = """
train.model = language_model { width = 16, body = transformer { layers = 1 } }
train.data = synthetic { shape = { 8 }, vocab_size = 37 } | batch { size = 64 }
train.steps, train.threads = 1, 1
"""
MLP = """
train.model = classifier { body = mlp { hidden = { 600 } } }
train.data = synthetic { shape = { 300 }, classes = 4 } | batch { size = 4 * WORLD_SIZE }
train.steps, train.threads = 1, 1
"""
UP = "body/1/feed_forward/up/weight"


@pytest.fixture(autouse=True)
def configs(gimlet):
    gimlet.write("a.lua", CONFIG)
    gimlet.write("mlp.lua", MLP)


def test_each_tensor_has_its_sharding_and_part(gimlet):
    settings = ["mesh.model=2", "standard_rules.parameter_dims=2", "train.optimizer=adafactor{lr=1,beta1=0.5}"]
    command = ["plan", "a.lua", *settings, "adafactor.min_dim_size_to_factor=8", "--topology", "2x4"]
    plan = gimlet.json(*command)
    assert (plan["ranks"], plan["mesh"]["data"], plan["mesh"]["model"], plan["mesh"]["rank"]) == (8, 4, 2, 7)
    expected = {
        "mesh_axes": ["data", "model"],
        "part": [[12, 16], [32, 64]],
        "host_part": [[8, 16], [0, 64]],
        "host_replica": 0,
    }
    assert plan["params"][UP]["sharding"] == plan["state"][f"optimizer/{UP}/m"]["sharding"] == expected
    whole = {"mesh_axes": [None], "part": [[0, 64]], "host_part": [[0, 64]], "host_replica": 1}
    assert plan["state"][f"optimizer/{UP}/v_col"]["sharding"] == whole
    assert plan["params"]["tokens"]["sharding"]["part"][0] == [18, 37]
    for kind, tensors in (("weights", plan["params"]), ("optimizer", plan["state"])):
        parts = [np.diff(tensor["sharding"]["part"]).prod() for tensor in tensors.values()]
        assert plan["memory_bytes"][kind] == 4 * sum(parts)
    text = gimlet(*command).stdout
    assert "data, model: 4 x 32" in text and "data 4 x model 2, on 2 hosts of 2 x 2" in text
    assert gimlet.json(*command, "--rank", 2)["params"][UP]["sharding"]["part"] == [[4, 8], [0, 32]]


def test_data_parallel_ranks_send_their_gradients_round_a_ring(gimlet):
    one, four = gimlet.json("plan", "mlp.lua"), gimlet.json("plan", "mlp.lua", "--ranks", 4)
    assert "mesh" not in one and one["sent_bytes_per_step"] == {"data": 0, "model": 0}
    assert four["mesh"]["examples"] == [12, 16] and four["flops_per_step"] == one["flops_per_step"]
    ring = 2 * 3 / 4 * 4 * one["parameters"]
    assert four["sent_bytes_per_step"] == {"data": pytest.approx(ring, rel=1e-3), "model": 0}
    assert gimlet.json("plan", "mlp.lua", "train.num_devices=4") == four


def test_the_most_loaded_rank_is_described(gimlet):
    mesh = gimlet.json("plan", "a.lua", "mesh.model=2", "mesh.shares=[1,6,1]", "--ranks", 6)["mesh"]
    assert (mesh["rank"], mesh["examples"]) == (3, [8, 56])


def test_a_batch_that_is_too_small_to_divide_is_counted_and_told(gimlet):
    def plan(examples, *more):
        data = f"train.eval_data=synthetic{{shape={{8}},vocab_size=37,examples={examples}}}|batch{{size=64}}"
        done = gimlet("plan", "a.lua", data, *more, "--ranks", 64, "--json")
        return json.loads(done.stdout)["memory_bytes"]["activations"], done.stderr

    (even, silence), (only, _), (last, warning) = plan(128), plan(63), plan(127)
    assert last == only > 2 * even and "too small" not in silence
    assert "ends with a batch of 63, too small to divide among 64 ranks" in warning
    assert "a batch of 32 is too small to divide among 64 ranks" in plan(128, "train.data.batch.size=32")[1]


def test_a_cluster_is_not_judged_by_this_machine(gimlet, root):
    command = ["plan", root / "configs/bench/lm-11b.lua", "--ranks", 512]
    plan = gimlet.json(*command)
    assert plan["parameters"] == pytest.approx(11e9, rel=0.01) and plan["fits"] is None
    assert plan["memory_bytes"]["weights"] == pytest.approx(4 * plan["parameters"] / 512, rel=0.1)
    assert gimlet.json(*command, "--device-memory", 80)["fits"]
    result = gimlet(*command, "--device-memory", 0.5)
    assert "with 512.0 MiB, on which it does not fit" in result.stdout and "a rank needs" in result.stderr


def grid_mesh(bounds, block):
    """The mesh of a grid whose hosts have 2 x 2 x 1 x 2 devices, by reshaping and transposing an array of the ranks."""
    nx, ny, nz, nc = bounds
    ranks = np.arange(np.prod(bounds)).reshape(nz, ny, nx, nc).transpose(2, 1, 0, 3)
    spans = [m == g > 1 for m, g in zip(block, bounds, strict=True)]
    for along, other, order in ((0, 1, (0, 2, 1, 3)), (1, 0, (2, 1, 0, 3))):
        line, plane = spans[along] and block[other] == block[2] == 1, block[along] == 1 and spans[other] and spans[2]
        if line or plane:
            pairs = [size for d in order for size in (bounds[d] // block[d], block[d])]
            return ranks.transpose(order).reshape(pairs).transpose(0, 2, 4, 6, 1, 3, 5, 7).reshape(-1, np.prod(block))
    digits = []
    for g, m, local in zip(bounds, block, np.minimum(bounds, (2, 2, 1, 2)), strict=True):
        digits += [g // m, 1, m // local, local] if m >= local else [g // local, local // m, 1, m]
    return ranks.reshape(digits).transpose(np.arange(16).reshape(4, 4).T.ravel()).reshape(-1, np.prod(block))


@pytest.mark.parametrize("bounds", [(4, 4, 2, 2), (2, 4, 4, 1)], ids=str)
def test_meshes_on_a_grid_match_an_array_of_the_ranks(gimlet, bounds):
    command = [
        "plan",
        "a.lua",
        "mesh.rules=custom_rules{list={'batch=data'}}",
        "--topology",
        "x".join(map(str, bounds)),
    ]
    for chips in itertools.product(*([m for m in (1, 2, 4) if m <= g] for g in bounds[:3])):
        block = [*chips, bounds[3]]
        assert gimlet.json(*command, f"mesh.submesh={block}")["mesh"]["rows"] == grid_mesh(bounds, block).tolist(), (
            block
        )


def test_hosts_get_their_chunks_of_the_batch(gimlet):
    hosts = gimlet.json("plan", "a.lua", "mesh.model=4", "--topology", "4x4x1x2")["mesh"]["hosts"]
    assert [host["data"]["examples"] for host in hosts] == [[0, 16], [32, 48], [16, 32], [48, 64]]
    assert all(host["local_mesh"] == {"data": 2, "model": 4} for host in hosts)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--ranks 0", "--ranks is '0'"),
        ("--ranks 99999999999", "at most 16384 ranks"),
        ("--topology 99999999999x99999999999", "at most 16384 ranks"),
        *(
            (f"--topology={shape}", "hosts by ranks of each")
            for shape in ("8", "2x", "0x2", "2x-2", "1x2x2", "1x1x1x1x1")
        ),
        ("--topology 2x2 --ranks 3", "--topology has 4 ranks, but --ranks is 3"),
        ("--ranks 2 --rank 2", "must be below 2"),
        ("--device-memory 8G", "a number of GiB"),
        ("--ranks 3 mesh.model=2", "argument 'mesh.model=2': train.mesh.model: 2 does not divide the 3 ranks"),
        ("--ranks 3 mesh.model=3", "'body/1/attention/query/weight'"),
        ("standard_rules.additional=[embedd=data]", "no tensor of the model has an axis named 'embedd'; did you mean"),
    ],
)
def test_faults_are_named(gimlet, words, message):
    assert message in gimlet.error("plan", "a.lua", *words.split())


def test_a_file_may_have_rules_for_axes_that_the_model_lacks(gimlet):
    gimlet.write("rules.lua", 'mesh.rules = custom_rules { list = { "heads=model", "classes=model", "table=data" } }')
    warnings = [line for line in gimlet("plan", "mlp.lua", "rules.lua").stderr.splitlines() if "warning" in line]
    assert (
        len(warnings) == 1
        and "rules.lua:1: train.mesh.rules.list: no tensor" in warnings[0]
        and "'table'" in warnings[0]
    )
