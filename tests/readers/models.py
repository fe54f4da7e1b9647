""".tflite files. Most changes are to fields, so that they reach the operators."""

import numpy as np

import tenfold
from tenfold.frontend.tflite.converters import CONVERTERS as TFLITE_CONVERTERS
from tests.readers.mutations import INTEGERS, REALS, mutate_bytes
from tests.readers.reader import Reader, each_file
from tests.tflite import assortments
from tests.tflite import support as lite

_SMALL = [n for n in INTEGERS if abs(n) < 2**31]


def read_model(path):
    model = tenfold.load(path)
    model._module.verify()
    for name in model.layers:
        model.layer(name)


def _tflite_assortment():
    net = lite.Net()

    def op(kind, inputs, shape, scale=0.1, zero_point=0, **options):
        return net.op(kind, inputs, net.tensor(shape, "int8", scale, zero_point), **options)

    x = op("TRANSPOSE", [net.input([2, 3], "int8", 0.1), net.constant([1, 0])], [3, 2])
    x = op("EXPAND_DIMS", [op("RELU6", [x], [3, 2]), net.constant([0])], [1, 3, 2])
    x = op("MUL", [op("SQUEEZE", [x], [3, 2], squeezeDims=[0]), net.random([2], "int8", 1)], [3, 2])
    x = op("SUB", [op("TANH", [x], [3, 2], 1 / 128), x], [3, 2])
    x = op("PADV2", [x, net.constant([[0, 1], [1, 0]]), net.random([1], "int8", 0.1)], [4, 3])
    net.graph.outputs = [op("LOGISTIC", [x], [4, 3], 1 / 256, -128)]
    return net


def _mutate_option(options, random):
    name, old = random.choice(list(vars(options).items()))
    if isinstance(old, np.ndarray | list):
        setattr(options, name, [random.choice(_SMALL)])
    elif isinstance(old, int | float):
        is_byte = name.endswith(("Function", "Format", "Type", "padding", "mode"))
        values = {float: REALS, bool: [False, True]}.get(type(old), range(6) if is_byte else _SMALL)
        setattr(options, name, random.choice(values))


def _mutate_word(data, random):
    if len(words := data[: len(data) // 4 * 4].view(np.int32)):
        words[random.randrange(len(words))] = random.choice(_SMALL)


def _mutate_tflite(data, random):
    if random.random() < 0.4:
        return mutate_bytes(data, random)
    net, pick = lite.Net(), random.choice
    net.model = lite.schema.ModelT.InitFromPackedBuf(bytearray(data))
    for _ in range(random.randint(1, 2)):
        graph = pick([net.model.subgraphs[0], pick(net.model.subgraphs)])
        tensor, operator = pick(graph.tensors), pick(graph.operators)
        if len(graph.outputs) > 1 and len(own := [*operator.inputs, *operator.outputs]):
            # Of many operators side by side, one is kept, so that the change is to what it reads.
            tensor, graph.outputs = graph.tensors[pick(own)], operator.outputs
        match random.randrange(10):
            case 0:
                code = net.model.operatorCodes[operator.opcodeIndex]
                code.customCode, kinds = pick([*TFLITE_CONVERTERS]), lite.schema.BuiltinOperator
                code.builtinCode = getattr(kinds, code.customCode, kinds.CUSTOM)
                code.deprecatedBuiltinCode = 0
            case 1:
                inputs, at = list(operator.inputs), random.randint(0, len(operator.inputs))
                inputs[at : at + 1] = pick([[], [-1], [random.randrange(len(graph.tensors))]])
                operator.inputs = inputs
            case 2 if (options := operator.builtinOptions) and vars(options):
                _mutate_option(options, random)
            case 3:
                shape, at = list(tensor.shape), random.randint(0, len(tensor.shape))
                shape[at : at + pick([0, 1, 1])] = pick([[], [pick(_SMALL)], [pick(_SMALL)]])
                tensor.shape = shape
            case 4:
                tensor.type = random.randrange(23)
            case 5 if grid := tensor.quantization:
                field, values = pick([("scale", REALS), ("zeroPoint", INTEGERS)])
                setattr(grid, field, [pick(values)] * pick([0, 1, 1, len(grid.scale)]))
            case 6 if tensor.buffer:
                _mutate_word(net.model.buffers[tensor.buffer].data, random)
            case 7 if operator.customOptions is not None:
                _mutate_word(operator.customOptions, random)
            case 7 if tensor.sparsity:
                level = pick(tensor.sparsity.dimMetadata)
                level.denseSize = pick(_SMALL)
                for vector in filter(None, [pick([level.arraySegments, level.arrayIndices])]):
                    vector.values = [*vector.values[: pick([-1, 1, None])], pick([0, 1, 255])]
            case 7:
                tensor.isVariable = True
            case 8:
                operator.outputs = [*operator.outputs[: pick([0, -1, None])]]
                operator.outputs += pick([[], [random.randrange(len(graph.tensors))]])
            case _:  # With no declared shapes to disagree, a changed size flows on.
                for index in (n for each in graph.operators for n in each.outputs):
                    graph.tensors[index].shape = []
    return net.bytes()


def tflite(scratch):
    nets = [lite.classifier(), lite.classifier("uint8"), _tflite_assortment()]
    nets += [make() for make in (*assortments.WITH_REFERENCE_KERNELS, assortments.mediapipe)]
    return Reader(
        [{"a.tflite": net.bytes()} for net in nets], each_file(_mutate_tflite), read_model
    )
