"""Both forms of the int16 sigmoids, on every input, against LiteRT's two kernels of each."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tenfold
from tenfold import te
from tenfold.operators.quantised import sigmoids
from tests.tflite.support import Net, assert_equal

EVERY = np.arange(-(2**15), 2**15).astype(np.int16)


def in_litert(kind, fraction_bits, resolver):
    net = Net()
    x = net.input(EVERY.shape, "int16", 2.0**-fraction_bits)
    y = net.op(kind, [x], net.output(EVERY.shape, "int16", 2**-15))
    interpreter = Interpreter(model_content=net.bytes(), experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    interpreter.set_tensor(x, EVERY)
    interpreter.invoke()
    return interpreter.get_tensor(y)


def test_sigmoids_of_every_int16():
    table, series = OpResolverType.BUILTIN_REF, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    cases = {
        ("LOGISTIC", 12, table): sigmoids.table_sigmoid,
        ("TANH", 11, table): lambda x: sigmoids.table_tanh(x, 6),
        ("LOGISTIC", 12, series): sigmoids.gemmlowp_sigmoid,
        ("TANH", 12, series): lambda x: sigmoids.gemmlowp_tanh(x, 3),
        ("TANH", 11, series): lambda x: sigmoids.gemmlowp_tanh(x, 4),
    }
    X = te.placeholder(EVERY.shape, "int16")
    outputs = list(map(lambda f: te.compute(X.shape, lambda i: f(X[i])), cases.values()))
    results = [np.empty_like(EVERY) for _ in outputs]
    tenfold.build(te.create_schedule([y.op for y in outputs]), [X, *outputs])(EVERY, *results)
    assert_equal(results, [in_litert(*case) for case in cases])
