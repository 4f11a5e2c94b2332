"""Remembers all that running a module may change in it, and puts it back."""

import inspect
import logging
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

# How far to compare two values that are not the same object. It also ends cycles.
COMPARED_DEPTH = 6
_ABSENT = object()


def _is_dense(value: object) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and type(value.data) is torch.Tensor
        and value.layout == torch.strided
        and not (value.is_meta or value.is_quantized or value.is_nested)
    )


def _has_own_attributes(value: object) -> bool:
    is_shared = inspect.isclass(value) or inspect.ismodule(value) or inspect.isroutine(value)
    is_opaque = is_shared or isinstance(value, logging.Logger | torch.Tensor)
    return not is_opaque and isinstance(getattr(value, "__dict__", None), dict)


def _are_alike(a: object, b: object, depth: int = COMPARED_DEPTH) -> bool:
    if a is b or depth == 0:
        return True
    if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
        if (a.shape, a.dtype, a.device) != (b.shape, b.dtype, b.device):
            return False
        if not _is_dense(a) or not _is_dense(b):
            return True
        return torch.equal(a, b) or bool(((a == b) | (a.isnan() & b.isnan())).all())
    if type(a) is not type(b):
        return False
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return a.shape == b.shape and a.tobytes() == b.tobytes()
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(_are_alike(a[k], b[k], depth - 1) for k in a)
    if isinstance(a, tuple | list | deque) and isinstance(b, tuple | list | deque):
        return len(a) == len(b) and all(
            _are_alike(x, y, depth - 1) for x, y in zip(a, b, strict=True)
        )
    if _has_own_attributes(a):
        return _are_alike(vars(a), vars(b), depth - 1)
    # Two NaNs print the same.
    return inspect.isroutine(a) or bool(a == b) or repr(a) == repr(b)


@dataclass
class _Saved:
    path: str
    live: Any
    copy: Any

    def changes(self) -> Iterator[str]:
        if not _are_alike(self.live, self.copy):
            yield self.path

    def restore(self) -> None:
        raise NotImplementedError


class _SavedArray(_Saved):
    def restore(self) -> None:
        if any(self.changes()):
            self.live[...] = self.copy


@dataclass
class _SavedTensor(_Saved):
    # A module may give a tensor other memory, through `data` or by resizing it.
    memory: torch.Tensor

    def restore(self) -> None:
        if (self.live.data_ptr(), self.live.shape) != (self.memory.data_ptr(), self.memory.shape):
            self.live.data = self.memory
        if any(self.changes()):
            self.memory.copy_(self.copy)


class _SavedItems(_Saved):
    """A list, a deque or a set."""

    def changes(self) -> Iterator[str]:
        if not _are_alike(list(self.live), self.copy):
            yield self.path

    def restore(self) -> None:
        if list(map(id, self.live)) != list(map(id, self.copy)):
            self.live.clear()
            (self.live.update if isinstance(self.live, set) else self.live.extend)(self.copy)


class _SavedEntries(_Saved):
    """A dict, perhaps that of an object's attributes."""

    def _entries(self) -> dict[Any, Any]:
        return self.live

    def _replaced(self) -> Iterator[tuple[Any, Any, Any]]:
        now = self._entries()
        for key in self.copy | now:
            if (old := self.copy.get(key, _ABSENT)) is not (new := now.get(key, _ABSENT)):
                yield key, old, new

    def changes(self) -> Iterator[str]:
        for key, old, new in self._replaced():
            if not _are_alike(old, new):
                yield f"{self.path}.{key}"

    def restore(self) -> None:
        if next(self._replaced(), None):
            self.live.clear()
            self.live.update(self.copy)


def _data_of(owner: type) -> dict[str, Any]:
    return {name: value for name, value in vars(owner).items() if not name.startswith("__")}


class _SavedClass(_SavedEntries):
    def _entries(self) -> dict[Any, Any]:
        return _data_of(self.live)

    def restore(self) -> None:
        for name, old, _ in list(self._replaced()):
            if old is _ABSENT:
                delattr(self.live, name)
            else:
                setattr(self.live, name, old)


class Snapshot:
    """Covers the submodules, their classes, and the containers and objects that they hold."""

    def __init__(self, model: torch.nn.Module, earlier: "Snapshot | None" = None) -> None:
        """Shares the copies of `earlier` that still hold, since the weights may be large."""
        self._copies: dict[int, torch.Tensor] = earlier._copies.copy() if earlier else {}
        self._parameters_and_buffers: list[_Saved] = []
        self._attributes: list[_Saved] = []
        # A lazy module changes its class in its first call.
        self._classes = [(module, type(module)) for module in model.modules()]
        self._seen: set[int] = set()
        for name, module in model.named_modules(prefix="self"):
            for registry in (module._parameters, module._buffers):
                self._save(registry, name, self._parameters_and_buffers)
        for name, module in model.named_modules(prefix="self"):
            self._save(module, name, self._attributes)

    def _save(self, value: object, path: str, saved: list[_Saved], is_held: bool = False) -> None:
        """`is_held` is for what lies in an object that is no module. Further objects there, such as
        a trainer's data set, are hardly the module's."""
        if isinstance(value, str | int | float | None) or id(value) in self._seen:
            return
        self._seen.add(id(value))
        children: Mapping[Any, Any] = {}
        if isinstance(value, torch.Tensor) and _is_dense(value):
            if not _are_alike(value, self._copies.get(id(value))):
                self._copies[id(value)] = value.detach().clone()
            saved.append(_SavedTensor(path, value, self._copies[id(value)], value.data))
        elif isinstance(value, np.ndarray) and value.flags.writeable:
            saved.append(_SavedArray(path, value, value.copy()))
        elif isinstance(value, dict):
            children = dict(value)
            saved.append(_SavedEntries(path, value, children))
        elif isinstance(value, list | deque | set):
            children = dict(enumerate(value))
            saved.append(_SavedItems(path, value, list(value)))
        elif isinstance(value, tuple):
            children = dict(enumerate(value))
        elif isinstance(value, torch.nn.Module):
            self._save_module(value, path)
        elif _has_own_attributes(value) and not is_held:
            self._save(vars(value), path, saved, is_held=True)
        for key, child in children.items():
            self._save(child, f"{path}.{key}", saved, is_held)

    def _save_module(self, module: torch.nn.Module, path: str) -> None:
        saved = self._attributes
        saved.append(_SavedEntries(path, vars(module), dict(vars(module))))
        for name, value in vars(module).items():
            place = path if name == "_modules" else f"{path}.{name}"
            # What a hook records is its owner's business.
            self._save(value, place, saved, is_held=name.endswith("_hooks"))
        for owner in type(module).__mro__[:-1]:
            if id(owner) not in self._seen and not owner.__module__.startswith("torch."):
                self._seen.add(id(owner))
                saved.append(_SavedClass(owner.__name__, owner, _data_of(owner)))
                for name, value in _data_of(owner).items():
                    self._save(value, f"{owner.__name__}.{name}", saved)

    def changed_attributes(self) -> list[str]:
        """Those that are neither parameters nor buffers."""
        return [path for saved in self._attributes for path in saved.changes()]

    def restore_attributes(self) -> None:
        for module, owner in self._classes:
            if type(module) is not owner:
                module.__class__ = owner
        for saved in self._attributes:
            saved.restore()

    def restore_parameters_and_buffers(self) -> None:
        for saved in self._parameters_and_buffers:
            saved.restore()

    def restore(self) -> None:
        self.restore_attributes()
        self.restore_parameters_and_buffers()
