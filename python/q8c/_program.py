"""Programs, what they give, and q8c.load."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self, SupportsIndex, Unpack

import numpy as np

from . import _native
from ._arrays import (
    Array,
    Nested,
    dense,
    is_torch,
    like,
    thread_count,
    view_of,
)
from ._conventions import Convention
from ._errors import Error, name_remedy_for_clipping, reported
from ._generation import Choices, Generator, Streamer
from ._named_inputs import NamedInputs
from ._options import StrPath
from ._size_limits import SizeLimits
from ._written import check_writable, write_back


class Port(NamedTuple):
    """An input or output. A dynamic size is an expression. With a scale, an int8 element q stands
    for (q - zero_point) * scale."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]
    scale: float | None
    zero_point: int | None


class Report(dict[str, Any]):
    """The JSON report. It prints as `q8c explain` does."""

    def __init__(self, entries: Mapping[str, Any], text: str) -> None:
        super().__init__(entries)
        self._text = text

    def __str__(self) -> str:
        return self._text


class Outputs(tuple[Any, ...]):
    """Several outputs in flattened order, which also go by name, as keys or attributes."""

    names: tuple[str, ...] = ()

    @classmethod
    def _named(cls, values: Iterable[Any], names: Iterable[str]) -> Self:
        outputs = cls(values)
        outputs.names = tuple(names)
        return outputs

    def __getitem__(self, key: SupportsIndex | slice | str) -> Nested:
        if isinstance(key, str):
            return dict(zip(self.names, self, strict=True))[key]
        return super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        return key in self.names if isinstance(key, str) else super().__contains__(key)

    def keys(self) -> tuple[str, ...]:
        return self.names

    def __getattr__(self, name: str) -> Nested:
        if name not in self.names:
            raise AttributeError(f"there is no output '{name}'; there are {', '.join(self.names)}")
        return self[name]


def _input_for(port: Port, value: Nested) -> Array:
    array = view_of(value)
    dtype = np.dtype(port.dtype)
    is_same_kind = array.dtype.kind in ("f" if dtype.kind == "f" else "biu")
    # For another kind, the runtime says what is wrong.
    return dense(array, dtype if is_same_kind else None)


class Interface(NamedTuple):
    """What torch knows of a model's calls, and a file does not."""

    convention: Convention | None = None
    structure: Callable[[list[Any]], Nested] | None = None
    limits: SizeLimits | None = None


class Program:
    """Call it as you would the model. Any number of threads may. If it has several methods, call
    one by name: `program["decoder"](...)`, or `program.decoder(...)`."""

    def __init__(
        self, native: _native.Program, interface: Interface | None = None, method: int | None = None
    ) -> None:
        self._native = native
        self.methods = tuple(native.methods())
        """The names of the methods, which share their weights and state."""
        self._method = 0 if len(self.methods) == 1 else method
        self._others: dict[str, Program] = {}
        self._generator = Generator(native)
        chosen = self._method
        self.inputs = tuple(Port(*p) for p in ([] if chosen is None else native.inputs(chosen)))
        """A `Port` for each input."""
        self._names = [port.name for port in self.inputs]
        self._input_of_output = {} if chosen is None else native.written_inputs(chosen)
        self.outputs = tuple(
            Port(*port)
            for index, port in enumerate([] if chosen is None else native.outputs(chosen))
            if index not in self._input_of_output
        )
        """A `Port` for each output."""
        self.written_inputs = tuple(self._names[i] for i in self._input_of_output.values())
        """The names of the inputs that a call changes in place."""
        interface = interface or Interface()
        self._convention = interface.convention or NamedInputs(self._names)
        self._structure = interface.structure
        self._limits = interface.limits

    def __getitem__(self, name: str) -> "Program":
        """The program that stands for one method."""
        if name not in self.methods:
            raise KeyError(f"there is no method '{name}'; there are {', '.join(self.methods)}")
        index = self.methods.index(name)
        if index != self._method and name not in self._others:
            self._others[name] = Program(self._native, method=index)
            self._others[name]._generator = self._generator
        return self._others.get(name, self)

    def __getattr__(self, name: str) -> "Program":
        if name not in self.__dict__.get("methods", ()):
            raise AttributeError(f"a program has no attribute '{name}', and this no such method")
        return self[name]

    # __getitem__ alone would make it look like a sequence.
    __iter__ = None

    def _run(self, method: int, arrays: list[Array]) -> list[Array]:
        if arrays:
            self._generator.lose_cache()
        try:
            return self._native.run(method, arrays)
        except Error as error:
            if self._limits:
                self._limits.explain(error, self._names, [array.shape for array in arrays])
            name_remedy_for_clipping(error)
            raise

    def __call__(self, *args: Nested, **kwargs: Nested) -> Nested:
        """Gives torch's tensors if it is given any, or else NumPy's arrays."""
        if self._method is None:
            raise TypeError(
                f"the program has the methods {', '.join(self.methods)}; call one, as in "
                f"program[{self.methods[0]!r}](...)"
            )
        values = self._convention.of_call(args, kwargs)
        arrays = [_input_for(port, value) for port, value in zip(self.inputs, values, strict=True)]
        for written in self._input_of_output.values():
            check_writable(written, values, self._names)
        is_for_torch = any(map(is_torch, values))
        results = []
        for index, array in enumerate(self._run(self._method, arrays)):
            if index in self._input_of_output:
                write_back(values[self._input_of_output[index]], array)
            else:
                results.append(like(array, is_for_torch))
        if self._structure:
            return self._structure(results)
        if len(results) == 1 and self.outputs[0].name == "output_0":
            return results[0]
        return Outputs._named(results, (port.name for port in self.outputs))

    def stream(self, inputs: Nested = None, **choices: Unpack[Choices]) -> Iterator[int]:
        """The new tokens of `generate`, each as soon as it is known."""
        return self._generator.start(inputs, choices)[1]

    def generate(
        self, inputs: Nested = None, *, streamer: Streamer | None = None, **choices: Unpack[Choices]
    ) -> Nested:
        """Continues one sequence of tokens, or answers an encoder's input, up to the end token.

        As in transformers, the result is [1, length] and begins with the prompt. It is greedy
        unless `do_sample` is set.
        """
        for_torch = any(map(is_torch, (inputs, *choices.values())))
        with self._generator.lock:
            tokens, following = self._generator.start(inputs, choices)
            if streamer:
                streamer.put(like(np.array([tokens]), for_torch))
            try:
                for token in following:
                    tokens.append(token)
                    if streamer:
                        streamer.put(like(np.array([token]), for_torch))
            finally:
                if streamer:
                    streamer.end()
        return like(np.array([tokens]), for_torch)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a program cannot be pickled or copied; save() it, and q8c.load() the file")

    def save(self, path: StrPath) -> None:
        """Writes the back end's file, whole or not at all."""
        self._native.save(os.fsencode(path))

    def reset(self) -> None:
        """Gives the model's state its exported values again."""
        self._generator.lose_cache()
        self._native.reset()

    @cached_property
    def report(self) -> Report:
        """What became of each node of the model."""
        entries, text = self._native.report(self._method)
        return Report(json.loads(entries), text)

    def __repr__(self) -> str:
        def listed(ports: tuple[Port, ...]) -> str:
            return ", ".join(f"{p.name}: {p.dtype}[{', '.join(map(str, p.shape))}]" for p in ports)

        if self._method is None:
            return f"<q8c.Program with the methods {', '.join(self.methods)}>"
        return f"<q8c.Program ({listed(self.inputs)}) -> ({listed(self.outputs)})>"


class CompiledProgram(Program):
    """A program with what compiling found. For another runtime, a call simulates the file."""

    def __init__(
        self,
        native: _native.Program,
        interface: Interface,
        summary: str,
        sqnr_db: dict[str, float],
        recipe: dict[str, Any],
    ) -> None:
        super().__init__(native, interface)
        self.summary = summary
        """What `q8c compile` prints."""
        self.sqnr_db = sqnr_db
        """Of each output against the float model, on the first calibration calls."""
        self.recipe = recipe
        """The final recipe, with the layers that climbed. It spares the next search."""


def load(
    path: StrPath,
    *,
    threads: int | None = None,
    isa: str | None = None,
    device: str = "",
    winograd: bool = True,
    tuning_cache: StrPath | None = None,
    allow_clipping: bool = False,
) -> Program:
    """Opens a .q8p file. The options are those of `q8c run`, and none changes an int8 result.

    Args:
        threads: By default, one for each CPU that the process may use.
        isa: An instruction set that the CPU has, such as "avx2". By default the best.
        device: For a Vulkan program, a device's number, part of its name, or "cpu".
        winograd: Without it, loading is faster and takes less memory, but 3x3 convolutions run
            more slowly.
        tuning_cache: The file that `q8c tune` wrote. By default the user's own.
        allow_clipping: Lets a call go on with an input that is far outside its calibrated range.
    """
    Path(path).stat()
    cache = None if tuning_cache is None else os.fsencode(tuning_cache)
    with reported() as warnings:
        count = thread_count(threads)
        name, clips = os.fsencode(path), bool(allow_clipping)
        return Program(_native.load(name, count, isa, device, winograd, cache, clips, warnings))
