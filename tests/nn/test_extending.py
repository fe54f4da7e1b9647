"""An operator that is defined outside the package."""

from unittest import mock

import numpy as np
import pytest
from xdsl.dialects.builtin import Float64Type, FloatAttr
from xdsl.irdl import irdl_op_definition, prop_def

import tenfold
from tenfold.dialects.nn.base import NnOp
from tenfold.dialects.operator import SYNTAX
from tenfold.frontend.arguments import apply
from tenfold.operators import FORMULAS
from tenfold.operators.formula import stage
from tests.nn.support import run


@irdl_op_definition
class ScaleOp(NnOp):
    name = "nn.scale"

    factor = prop_def(FloatAttr[Float64Type])

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs, options, out_dtype):
        return inputs[0]


def halved(formula):
    with mock.patch.dict(FORMULAS, {ScaleOp: formula}):
        return run(lambda x: apply(ScaleOp, "y", [x], None, factor=0.5), np.float32([2, 5]))


def test_a_property_may_be_a_float():
    found = halved(lambda x, factor, name: stage(x.shape, lambda i: x[i] * factor, name))
    assert found.tolist() == [1, 2.5]


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, factor, name: x,
        lambda x, factor, name: stage((1,), lambda i: x[i], name),
        lambda x, factor, name: stage(x.shape, lambda i: x[i].astype("float64"), name),
    ],
)
def test_a_formula_that_disagrees_with_its_op_is_refused(formula):
    with pytest.raises(tenfold.TenfoldError, match="must return a new tensor<2xf32>"):
        halved(formula)
