"""How a tensor of the file is stored. Reshaping and transposing it usually moves nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold import operators
from tenfold.errors import TenfoldValueError
from tenfold.language.te import Tensor
from tenfold.lazy import cached_property
from tenfold.operators.common import shape_of

MAX_TABLE = 2**24
"""The elements of a table that the importer derives for one layer."""

Axes = tuple[int, ...]


def inverse(order: Sequence[int]) -> Axes:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def compact(array: NDArray[Any]) -> NDArray[Any]:
    """The same under broadcasting, with size 1 on the axes along which nothing changes."""
    for axis in range(array.ndim):
        first = array[(slice(None),) * axis + (slice(1),)]
        if array.strides[axis] == 0 or (array == first).all():
            array = first
    return array


@dataclass(frozen=True, eq=False)
class View:
    """The file's tensor is `stored.transpose(order).reshape(shape)`."""

    stored: Tensor
    order: Axes
    shape: Axes

    @staticmethod
    def of(stored: Tensor, axes: Sequence[int] | None = None) -> View:
        """Stored axis n is the file's axis `axes[n]`."""
        order, sizes = inverse(range(stored.ndim) if axes is None else axes), shape_of(stored)
        return View(stored, order, tuple(sizes[axis] for axis in order))

    @property
    def axes(self) -> Axes:
        """The order of the file's axes in which the tensor is cheapest to have."""
        return inverse(self.order if self.is_whole else range(len(self.shape)))

    @property
    def is_whole(self) -> bool:
        """Whether each axis of the file's tensor is a stored axis."""
        return self.shape == self._unreshaped

    @property
    def is_plain(self) -> bool:
        return self.is_whole and list(self.order) == sorted(self.order)

    @property
    def _unreshaped(self) -> Axes:
        sizes = shape_of(self.stored)
        return tuple(sizes[axis] for axis in self.order)

    def reshaped(self, shape: Sequence[int]) -> View:
        return self if tuple(shape) == self.shape else replace(self, shape=tuple(shape))

    def transposed(self, axes: Sequence[int]) -> View:
        """Moves elements only if the view is not whole."""
        whole = self if self.is_whole else View.of(self.arranged())
        order, shape = (tuple(each[axis] for axis in axes) for each in (whole.order, whole.shape))
        return View(whole.stored, order, shape)

    def arranged(self, axes: Sequence[int] | None = None) -> Tensor:
        """The file's tensor, with its axes in that order."""
        axes = range(len(self.shape)) if axes is None else axes
        shape = tuple(self.shape[axis] for axis in axes)
        if (stored_axes := self._stored_axes()) is None:
            tensor = _moved(self.stored, self.order, self.shape)
            return _moved(tensor, axes, shape)
        order = [stored_axes[axis] for axis in axes if axis in stored_axes]
        order += [axis for axis in self.order if axis not in order]
        whole_order = [self.order[axis] for axis in axes] if self.is_whole else order
        return _moved(self.stored, whole_order, shape)

    @cached_property
    def images(self) -> Tensor:
        """An [N, C, H, W] or [N, C, W] tensor as NHWC."""
        batch, channels, *plane = self.shape
        return self.reshaped((batch, channels, *[1, *plane][-2:])).arranged((0, 2, 3, 1))

    def rows(self) -> tuple[Tensor, NDArray[np.intp]]:
        """A tensor that holds the file's rows one after another, and the file's number for each
        stored column. A flattened NHWC image stays as it is, for the weights to make up for."""
        sizes, depth = shape_of(self.stored), self.shape[-1]
        for lead in range(len(sizes)):
            if math.prod(sizes[lead:]) == depth and self.order[:lead] == tuple(range(lead)):
                columns = np.arange(depth).reshape(self._unreshaped[lead:])
                return self.stored, columns.transpose(inverse(self.order[lead:])).ravel()
        return self.arranged(), np.arange(depth)

    def spread(self, array: NDArray[Any]) -> NDArray[Any]:
        """An array that broadcasts to the file's shape, made to broadcast to the stored one."""
        array = compact(array.reshape((1,) * (len(self.shape) - array.ndim) + array.shape))
        if array.size == 1:
            return array.reshape(())
        if (stored_axes := self._stored_axes()) is not None:
            sizes = {stored: array.shape[axis] for axis, stored in stored_axes.items()}
            array = array.reshape([sizes.get(axis, 1) for axis in self.order])
        elif math.prod(self.shape) <= MAX_TABLE:
            array = np.broadcast_to(array, self.shape).reshape(self._unreshaped)
        else:
            raise TenfoldValueError(
                f"its constant meets a reshaped tensor of more than {MAX_TABLE:,} elements; "
                "apply it before the reshape"
            )
        return compact(array.transpose(inverse(self.order)))

    def _stored_axes(self) -> dict[int, int] | None:
        """For each of the file's axes longer than 1, the stored axis, if it has one of its own."""
        sizes = shape_of(self.stored)
        ours = [axis for axis, size in enumerate(self.shape) if size > 1]
        stored = [axis for axis in self.order if sizes[axis] > 1]
        same = [self.shape[axis] for axis in ours] == [sizes[axis] for axis in stored]
        return dict(zip(ours, stored, strict=True)) if same else None


def reshaped(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    if shape_of(tensor) == tuple(shape):
        return tensor
    return operators.reshape(tensor, shape, name=f"{tensor.name}.reshaped")


def _moved(tensor: Tensor, order: Sequence[int], shape: Sequence[int]) -> Tensor:
    sizes = shape_of(tensor)
    moving = [axis for axis in order if sizes[axis] > 1]
    if moving != sorted(moving):
        tensor = operators.transpose(tensor, order, f"{tensor.name}.transposed")
    return reshaped(tensor, shape)
