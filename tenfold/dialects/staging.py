"""The attribute by which a kernel with packed weights asks for the nest of a product."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields

from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, StringAttr, i64
from xdsl.ir import Operation

from tenfold.dialects.conventions import source_location
from tenfold.errors import TenfoldValueError

STAGING = "tenfold.staging"
"""On the stage that sums: a dictionary with the fields of `Staging`. It changes no result."""


@dataclass(frozen=True)
class Staging:
    """How the sums of a convolution read their staged data."""

    key: str
    """What the keys of its choices start with."""
    instruction: str
    """The name of the row of `target.isa.dots` that the factors are stored for."""
    row_span: int
    row_stride: int
    column_span: int
    column_stride: int
    inputs: int
    """The channels that each group reads."""
    by_pixel: int
    """1 if the data is copied a pixel at a time, and 0 if a row is copied as one run."""
    in_place: int = 0
    """1 if the sums read the product's own data, which is then not the kernel's to schedule."""
    period: int = 1
    """The neighbouring columns of a depthwise product that read the same words."""

    def pixels_read(self, rows: int, columns: int) -> int:
        """The pixels of padded data under a block of so many outputs."""
        height = (rows - 1) * self.row_stride + self.row_span
        return height * ((columns - 1) * self.column_stride + self.column_span)

    def attach(self, op: Operation) -> None:
        op.attributes[STAGING] = DictionaryAttr(
            {
                name: StringAttr(value) if isinstance(value, str) else IntegerAttr(value, i64)
                for name, value in asdict(self).items()
            }
        )

    @staticmethod
    def of(op: Operation | None) -> Staging | None:
        if op is None or (attribute := op.attributes.get(STAGING)) is None:
            return None
        given = attribute.data if isinstance(attribute, DictionaryAttr) else {}
        defaults = {"in_place": IntegerAttr(0, i64), "period": IntegerAttr(1, i64)}
        names = [field.name for field in fields(Staging)]
        match [given.get(name, defaults.get(name)) for name in names]:
            case [StringAttr(data=key), StringAttr(data=instruction), *rest]:
                numbers = [each.value.data for each in rest if isinstance(each, IntegerAttr)]
                if len(numbers) == len(rest) and min(*numbers[:-3], numbers[-1]) > 0:
                    return Staging(key, instruction, *numbers)
            case _:
                pass
        message = f"{STAGING} needs {', '.join(names)}, as qnn-pack-products writes them"
        raise TenfoldValueError(message, source_location(op))
