"""Caches, weights in blocks and torchao's models, on each back end."""

import copy

import numpy as np
import pytest
import torch
from comparing import sqnr_db
from executorch.runtime import Runtime
from exporting import Module, as_call, check_agrees, export, refusal
from loading import quiet_session
from torch import nn
from torch.export.pt2_archive._package import package_pt2
from torchao import quantization as ao
from torchao.kernel import intmm


def run_in_order(q8c, program, calls):
    """The first output of each call, in the file's own runtime."""
    if program.suffix == ".q8p":
        return [outputs[0] for outputs in q8c.run(program, [as_call(*call) for call in calls])]
    if program.suffix == ".pte":
        loaded = Runtime.get().load_program(program)
        method = loaded.load_method("forward")
        return [method.execute(list(call))[0].numpy().copy() for call in calls]
    session, state, results = quiet_session(program), {}, []
    names = [output.name for output in session.get_outputs()]
    for call in calls:
        outputs = dict(zip(names, session.run(None, as_call(*call) | state), strict=True))
        state = {k.removeprefix("next_"): v for k, v in outputs.items() if "next_state." in k}
        results.append(outputs[names[0]])
    return results


class Decoder(nn.Module):
    def __init__(self, write):
        super().__init__()
        torch.manual_seed(0)
        self.write, self.qkv, self.out = write, nn.Linear(64, 128), nn.Linear(64, 40)
        self.register_buffer("keys", torch.zeros(1, 2, 12, 16))
        self.register_buffer("values", torch.zeros(1, 2, 12, 16))
        self.register_buffer("at", torch.tensor([2]))

    def forward(self, x):
        q, k, v = self.qkv(x).view(1, 8, 1, 16).split([4, 2, 2], 1)
        for cache, row in ((self.keys, k), (self.values, v)):
            self.write(cache, self.at, row)
        sees = (torch.arange(12) <= self.at)[None]
        y = nn.functional.scaled_dot_product_attention(
            q, self.keys, self.values, sees, enable_gqa=True
        )
        self.at += 1
        return self.out(y.flatten(1))


def by_index(cache, at, row):
    cache.index_copy_(2, at, row)


def by_narrow(cache, at, row):
    start = at.item()
    torch._check(start >= 0)
    torch._check(start < cache.shape[2])
    cache.narrow(2, start, 1).copy_(row)


@pytest.mark.parametrize("write", [by_index, by_narrow])
@pytest.mark.parametrize(("bits", "least_db"), [(8, 35), (4, 17)])
def test_a_decoder_keeps_its_cache_in_each_runtime(q8c, write, bits, least_db):
    module = Decoder(write).requires_grad_(False)
    calls = [(torch.randn(1, 64),) for _ in range(8)]
    model = export(q8c, module, *calls[0])
    wanted = np.stack([module(*call).numpy() for call in calls])
    for suffix in ("q8p", "pte", "onnx"):
        program, report = q8c.compile(model, f"p.{suffix}", f"--weight-bits={bits}")
        assert [n["weight_bits"] for n in report["nodes"] if "linear" in n["op"]] == [bits] * 2
        assert sqnr_db(wanted, np.stack(run_in_order(q8c, program, calls))) > least_db, suffix
    assert b"pack_rows" in (q8c.folder / "p.q8p").read_bytes()


@pytest.mark.parametrize("suffix", ["q8p", "onnx"])
def test_calibration_guides_the_rounding_to_4_bits_despite_a_loud_token(q8c, suffix):
    torch.manual_seed(0)
    module = Module(lambda module, x: x @ module.weight, weight=torch.randn(64, 48))
    x, unseen = (torch.randn(600, 12) @ torch.randn(12, 64)).split(500)
    x[0, 5] = 1e4
    model = export(q8c, module, unseen, dynamic=[[0]])

    def measured(calibration):
        program, _ = q8c.compile(model, f"p.{suffix}", "--weight-bits=4", calibration=calibration)
        return sqnr_db(module(unseen).numpy(), run_in_order(q8c, program, [(unseen,)])[0])

    assert measured([as_call(x)]) > measured(None) + 6


def test_states_that_swap_start_from_their_values(q8c):
    def swap(module, x):
        old = module.a.clone()
        module.a.copy_(module.b)
        module.b.copy_(old + x)
        return old

    module = Module(swap, a=torch.tensor([1.0, 2.0]), b=torch.tensor([3.0, 4.0]))
    calls = [(torch.full((2,), 10.0 * i),) for i in range(4)]
    model = export(q8c, module, *calls[0])
    wanted = [module(*call).numpy() for call in calls]
    for name in ("p.pte", "p.onnx"):
        np.testing.assert_array_equal(run_in_order(q8c, q8c.compile(model, name)[0], calls), wanted)


def test_a_position_from_item_counts_from_either_end_and_is_checked(q8c):
    def pick(_, x, y):
        start = y.item()
        torch._check(start >= -6)
        torch._check(start <= 4)
        return x.narrow(0, start, 2) + x.select(0, start)

    module, x = Module(pick), torch.arange(6.0)
    model = export(q8c, module, x, torch.tensor(1))
    check_agrees(q8c, model, module, [(x, torch.tensor(start)) for start in (0, 4, -3)])
    assert "assertion failed" in refusal(q8c, model, x, torch.tensor(-1))


def test_a_pte_has_several_methods_but_no_state_in_common(q8c):
    x, layers = torch.randn(4, 8), {"narrow": nn.Linear(8, 3), "wide": nn.Linear(8, 5)}
    programs = {name: torch.export.export(layer, (x,)) for name, layer in layers.items()}
    package_pt2(str(q8c.folder / "m.pt2"), exported_programs=programs)
    loaded = Runtime.get().load_program(q8c.compile("m.pt2", "p.pte")[0])
    for name, layer in layers.items():
        [got] = loaded.load_method(name).execute([x])
        assert sqnr_db(layer(x).detach().numpy(), got.numpy()) > 35

    counter = Module(lambda module, x: module.total.add_(x) * 2, total=torch.zeros(4, 8))
    programs = {name: torch.export.export(counter, (x,)) for name in layers}
    package_pt2(str(q8c.folder / "m.pt2"), exported_programs=programs)
    assert "share the state" in q8c("compile", "m.pt2", "-op.pte", status=1)


def test_a_pte_has_memory_for_what_calibration_saw_or_the_user_asks(q8c):
    module = Module(lambda _, x: (x * 2).sum(0))
    model = export(q8c, module, torch.ones(3, 2), dynamic=[[0]])

    def longest(*flags, calibration=None):
        program, _ = q8c.compile(model, "p.pte", *flags, calibration=calibration)
        return (
            Runtime.get().load_program(program).metadata("forward").input_tensor_meta(0).sizes()[0]
        )

    assert longest() == 16 and "--max-shape" in q8c.stderr
    assert longest("--batch=40", calibration=[as_call(torch.randn(40, 2))]) == 40
    assert longest("--max-shape=x=100x2") == 100 and "maximum" not in q8c.stderr
    assert "not a shape" in q8c("compile", model, "-op.pte", "--max-shape=x=9x3", status=1)


ASYMMETRIC = ao.MappingType.ASYMMETRIC
CONFIGS = {
    "8da4w": lambda: ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(64)),
    "8da8w": lambda: ao.Int8DynamicActivationIntxWeightConfig(torch.int8, ao.PerAxis(0)),
    "zero points": lambda: ao.IntxWeightOnlyConfig(
        torch.int4, ao.PerGroup(32), mapping_type=ASYMMETRIC
    ),
    "weights": ao.Int8WeightOnlyConfig,
    "dynamic": ao.Int8DynamicActivationInt8WeightConfig,
    "dynamic with VNNI": ao.Int8DynamicActivationInt8WeightConfig,
}


def test_int_mm_takes_unsigned_rows(q8c):
    torch.manual_seed(0)
    weight = torch.randint(-128, 128, (128, 24), dtype=torch.int8)
    module = Module(lambda module, x: torch._int_mm(x.to(torch.uint8), weight).float())
    x = torch.arange(4 * 128.0).reshape(4, 128) % 256
    model = export(q8c, module, x)
    for suffix in ("q8p", "onnx", "pte"):
        program, _ = q8c.compile(model, f"p.{suffix}")
        [got] = run_in_order(q8c, program, [(x,)])
        assert (got == (x.long() @ weight.long()).numpy()).all(), suffix


@pytest.mark.parametrize("name", CONFIGS)
def test_torchao_models_keep_their_parameters(q8c, name, monkeypatch):
    # torchao's graph depends on the CPU that exports it.
    monkeypatch.setattr(intmm, "_cpu_is_amx_tile_supported", lambda: False)
    monkeypatch.setattr(intmm, "_cpu_is_vnni_supported", lambda: name.endswith("VNNI"))
    torch.manual_seed(0)
    layer = nn.Linear(128, 24)
    ao.quantize_(layer, CONFIGS[name]())
    module = Module(lambda module, x: module.layer(x))
    module.layer = copy.deepcopy(layer)
    x = torch.randn(5, 128)
    model = export(q8c, module, x)
    for suffix, least_db in (("q8p", 90), ("onnx", 90), ("pte", 38)):
        program, report = q8c.compile(model, f"p.{suffix}", calibration=[as_call(x / 3)])
        [got] = run_in_order(q8c, program, [(x,)])
        assert sqnr_db(layer(x).detach().numpy(), got) > least_db, suffix
        if name == "8da4w" and suffix != "onnx":
            assert 4 in [node["weight_bits"] for node in report["nodes"]]
