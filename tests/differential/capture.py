"""Records the ATen calls that PyTorch's OpInfo samples and the sample files lead to."""

import contextlib
import functools
import itertools
import math
import random
import runpy
import warnings
from collections import defaultdict

import torch
from calls import Call, Run, Symbolic
from torch._decomp import core_aten_decompositions
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
DTYPES = (torch.float32, torch.bool, *INTEGERS, torch.complex64)
MOST_ELEMENTS = 20_000
# How many are taken in float32, and how many in each other dtype.
SAMPLES_PER_OPINFO = (150, 12)
CALLS_PER_OVERLOAD = {
    "direct": (36, 4),
    "inner": (8, 2),
    "variant": (6, 2),
    "number": (3, 2),
    "promoted": (2, 1),
    "extreme": (2, 1),
}
IRRELEVANT_OPINFOS = ("signal.", "sparse.", "jiterator", "masked.", "svd_", "pca_")
# A model's parameters keep their sizes when its inputs change theirs.
FIXED_SIZE_ARGUMENTS = ("weight", "bias", "running_mean", "running_var", "params", "boundaries")


class InexpressibleError(Exception):
    """The call is random, or holds something for which q8c has no type."""


def map_leaves(function, value):
    if isinstance(value, dict):
        return {name: map_leaves(function, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_leaves(function, item) for item in value]
    return function(value)


def leaves(value):
    found = []
    map_leaves(found.append, value)
    return found


def tensors_in(value):
    return [leaf for leaf in leaves(value) if isinstance(leaf, torch.Tensor)]


def export(leaf):
    if isinstance(leaf, torch.Tensor):
        if leaf.dtype in DTYPES and leaf.layout == torch.strided and leaf.numel() <= MOST_ELEMENTS:
            return leaf.numpy(force=True).copy()
    elif leaf is None or isinstance(leaf, int | float | str | Symbolic):
        return leaf
    elif isinstance(leaf, torch.memory_format) or leaf in (*DTYPES, torch.strided):
        return str(leaf).removeprefix("torch.")
    elif leaf == torch.device("cpu"):
        return "cpu"
    raise InexpressibleError(repr(leaf))


def fresh(leaf):
    """Graph inputs are contiguous and share no memory, so PyTorch gets the same."""
    if isinstance(leaf, torch.Tensor):
        return leaf.clone(memory_format=torch.contiguous_format)
    return leaf.value if isinstance(leaf, Symbolic) else leaf


@functools.cache
def parameters_of(op):
    return op._schema.arguments if isinstance(op, OpOverload) else []


@functools.cache
def tags_of(op):
    return {tag.name for tag in getattr(op, "tags", ())}


def name_of(op):
    return str(op) if isinstance(op, OpOverload) else f"{op.__module__}.{op.__name__}"


def bind(op, args, kwargs):
    """Python's own functions have no schema, so their arguments go by position."""
    names = [parameter.name for parameter in parameters_of(op)] or range(len(args))
    return dict(zip(names[: len(args)], args, strict=True)) | kwargs


def invoke(op, arguments):
    return op(**arguments) if isinstance(op, OpOverload) else op(*arguments.values())


def execute(op, arguments):
    exported = map_leaves(export, arguments)
    copies = map_leaves(fresh, arguments)
    state = torch.get_rng_state() if "nondeterministic_seeded" in tags_of(op) else None
    # Within a dispatch mode, PyTorch would ignore that a view is conjugated.
    with torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.Conjugate, False):
        result = invoke(op, copies)
    if state is not None and not torch.equal(state, torch.get_rng_state()):
        raise InexpressibleError("random")
    written = {
        parameter.name: export(copies[parameter.name])
        for parameter in parameters_of(op)
        if parameter.is_write and parameter.name in copies and "inplace_view" not in tags_of(op)
    }
    return Run(exported, [] if result is None else leaves(map_leaves(export, result)), written)


def grow(arguments, size):
    """Makes every axis of the given size, and every Symbolic, larger by one."""

    def grow_leaf(leaf):
        if isinstance(leaf, Symbolic):
            return Symbolic(leaf.value + 1)
        for axis, length in enumerate(getattr(leaf, "shape", ())):
            if length == size:
                leaf = leaf.index_select(axis, torch.tensor([*range(size - 1, -1, -1), 0]))
        return leaf

    return {
        name: value if name in FIXED_SIZE_ARGUMENTS else map_leaves(grow_leaf, value)
        for name, value in arguments.items()
    }


def record(op, arguments, origin, rng):
    runs = [execute(op, arguments)]
    sizes = [size for tensor in tensors_in(arguments)[:1] for size in tensor.shape if size > 1]
    if "_norm" in name_of(op) or "params" in arguments:
        # Some of these kernels trust their sizes, and would go out of bounds.
        fixed = tensors_in([arguments.get(name) for name in FIXED_SIZE_ARGUMENTS])
        sizes = (
            [] if "HxW" in arguments else [n for n in sizes if all(n not in t.shape for t in fixed)]
        )
    if any(isinstance(leaf, Symbolic) for leaf in leaves(arguments)):
        runs.append(execute(op, grow(arguments, None)))
    elif sizes and rng.random() < 0.5:
        # A size can be dynamic if PyTorch accepts another and returns the same kinds of results.
        with contextlib.suppress(Exception):
            grown = execute(op, grow(arguments, rng.choice(sizes)))
            ranks = [[getattr(r, "ndim", 0) for r in run.results] for run in (runs[0], grown)]
            if ranks[0] == ranks[1]:
                runs.append(grown)
    return Call(name_of(op), origin, "core" in tags_of(op), "pointwise" in tags_of(op), runs)


@functools.cache
def overloads_named(name):
    packet = getattr(torch.ops.aten, name, None)
    overloads = [getattr(packet, overload) for overload in packet.overloads()] if packet else []
    return [
        op
        for op in overloads
        if torch._C._dispatch_has_kernel(op.name()) and not any(p.is_out for p in parameters_of(op))
    ]


def takes(op, arguments):
    """Stricter than PyTorch, which would read a tensor of one element as a number."""
    types = {parameter.name: str(parameter.type) for parameter in parameters_of(op)}
    return all(
        name in types and ("Tensor" in types[name] or not tensors_in(value))
        for name, value in arguments.items()
    )


def with_extremes(tensor):
    if tensor.dtype == torch.float32:
        values = [math.nan, math.inf, -math.inf, 0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.5, 60.0, -60.0]
    else:
        # One above the minimum, since dividing that by -1 traps in PyTorch.
        info = torch.iinfo(tensor.dtype)
        values = [info.max, info.min + 1, info.max - 1, info.max // 3, 0, 1]
    flat = fresh(tensor).view(-1)
    flat[: len(values)] = torch.tensor(values, dtype=tensor.dtype)
    return flat.view(tensor.shape)


class Recorder(TorchDispatchMode):
    """Keeps a uniform sample of the distinct calls of each overload, dtype and kind."""

    def __init__(self, seed):
        super().__init__()
        self.rng = random.Random(seed)
        self.decompositions = core_aten_decompositions()
        self.kept = defaultdict(list)
        self.seen = defaultdict(set)
        self.origin = ""
        self.kind = "direct"

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if op.namespace == "aten" and op in overloads_named(op._opname):
            self.offer(op, bind(op, args, kwargs), self.kind)
        return op(*args, **kwargs)

    def offer(self, op, arguments, kind):
        dtype = next((t.dtype for t in tensors_in(arguments)), arguments.get("dtype"))
        bucket = (op, dtype, kind)
        seen, kept = self.seen[bucket], self.kept[bucket]
        signature = str(
            map_leaves(lambda x: (x.dtype, x.shape) if torch.is_tensor(x) else x, arguments)
        )
        if signature in seen:
            return
        seen.add(signature)
        room = CALLS_PER_OVERLOAD[kind][dtype not in (torch.float32, None)]
        slot = len(kept) if len(kept) < room else self.rng.randrange(len(seen))
        if slot >= room:
            return
        try:
            kept[slot : slot + 1] = [record(op, arguments, self.origin, self.rng)]
        except Exception:  # Either PyTorch rejects the call, or it is inexpressible.
            return
        if kind in ("direct", "inner"):
            self.offer_decompositions(op, arguments)
        if kind in ("direct", "inner", "number"):
            self.offer_variants(op, arguments)
        if kind == "direct":
            self.offer_other_operands(op, arguments)

    def offer_decompositions(self, op, arguments):
        outer_kind, self.kind = self.kind, "inner"
        for decompose in filter(None, (op.decompose, self.decompositions.get(op))):
            kwargs = map_leaves(fresh, arguments)
            positional = [p.name for p in parameters_of(op) if not p.kwarg_only]
            args = [kwargs.pop(name) for name in positional if name in kwargs]
            with contextlib.suppress(Exception), self:
                decompose(*args, **kwargs)
        self.kind = outer_kind

    def offer_variants(self, op, arguments):
        for suffix in ("_", "_copy"):
            for variant in overloads_named(op._opname + suffix):
                if variant._overloadname == op._overloadname and takes(variant, arguments):
                    self.offer(variant, arguments, "variant")

    def offer_other_operands(self, op, arguments):
        """Adds what OpInfo's samples mostly lack: numbers, mixed dtypes and extreme values."""
        operands = [name for name, value in arguments.items() if torch.is_tensor(value)]
        if not operands:
            return
        first, last = arguments[operands[0]], arguments[operands[-1]]
        is_pointwise = "pointwise" in tags_of(op)
        if is_pointwise and first.dtype in (torch.float32, *INTEGERS) and first.numel() >= 12:
            self.offer(op, arguments | {operands[0]: with_extremes(first)}, "extreme")
        if is_pointwise and len(operands) > 1:
            other = last.abs() if last.is_floating_point() else last
            other = other.to(self.rng.choice(DTYPES))
            self.offer(op, arguments | {operands[-1]: other}, "promoted")
        if len(operands) > 1 and last.numel() > 0 and (is_pointwise or last.dim() == 0):
            number = self.rng.choice([last.flatten()[0].item(), 3, 1.5])
            values = list((arguments | {operands[-1]: number}).values())
            for sibling in overloads_named(op._opname):
                names = [parameter.name for parameter in parameters_of(sibling)]
                renamed = dict(zip(names, values, strict=False))
                if len(names) == len(parameters_of(op)) and takes(sibling, renamed):
                    self.offer(sibling, renamed, "number")

    def run_opinfo(self, info, dtype, seed):
        torch.manual_seed(seed)
        most = SAMPLES_PER_OPINFO[dtype != torch.float32]
        samples = list(itertools.islice(info.sample_inputs("cpu", dtype, set_seed=False), 4 * most))
        self.rng.shuffle(samples)
        trials = [(info.op, sample) for sample in samples[:most]]
        trials += [(alias.op, sample) for alias in info.aliases for sample in samples[: most // 6]]
        for function, sample in trials:
            with contextlib.suppress(Exception), self:
                function(sample.input, *sample.args, **sample.kwargs)


def prepare(seed):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(seed)


def capture_opinfos(seed):
    from torch.testing._internal.common_methods_invocations import op_db  # Takes seconds.

    prepare(seed)
    recorder = Recorder(seed)
    # In inference mode, composite ops such as aten.linear reach the recorder whole.
    with torch.inference_mode():
        for info in op_db:
            if info.name.startswith(IRRELEVANT_OPINFOS):
                continue
            recorder.origin = f"OpInfo {info.full_name}"
            for dtype in DTYPES:
                if info.supports_dtype(dtype, "cpu"):
                    recorder.run_opinfo(info, dtype, seed)
    return [call for calls in recorder.kept.values() for call in calls]


def call(op, *args, **kwargs):
    """What a sample file yields. `op` is an ATen overload or a function such as operator.add."""
    return op, bind(op, args, kwargs)


def capture_sample_file(path, seed):
    prepare(seed)
    rng = random.Random(seed)
    with torch.inference_mode():
        samples = runpy.run_path(str(path))["samples"]()
        return [record(op, arguments, path.name, rng) for op, arguments in samples]
