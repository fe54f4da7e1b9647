"""The operators of neural networks, as ops on whole tensors.

They stand among `te` and `qnn` ops in one function, and a schedule may name them. Axes are counted
from the front. The passes whose names start with `nn-` rewrite the graph, and `nn-to-te` writes
each op as computes.
"""

from xdsl.ir import Dialect

from tenfold.dialects.nn.base import NnOp as NnOp
from tenfold.dialects.nn.boxes import SuppressOp
from tenfold.dialects.nn.control import ControlOp as ControlOp
from tenfold.dialects.nn.control import FailOp, IfOp, LoopOp
from tenfold.dialects.nn.elementwise import ElementwiseOp, LookupOp
from tenfold.dialects.nn.indexing import ExtendOp, GatherNdOp, IotaOp, ScatterAlongOp, ScatterNdOp
from tenfold.dialects.nn.layer import LayerOp
from tenfold.dialects.nn.movement import (
    BroadcastOp,
    ConcatOp,
    GatherOp,
    PadOp,
    ReshapeOp,
    SliceOp,
    TransposeOp,
)
from tenfold.dialects.nn.pooling import Division as Division
from tenfold.dialects.nn.pooling import Pooling as Pooling
from tenfold.dialects.nn.pooling import PoolOp
from tenfold.dialects.nn.products import ConvolutionOp as ConvolutionOp
from tenfold.dialects.nn.products import ConvOp, ConvTransposeOp, MatmulOp
from tenfold.dialects.nn.products import ProductOp as ProductOp
from tenfold.dialects.nn.ranking import TakeAlongOp, TopKOp
from tenfold.dialects.nn.reductions import CumulateOp, LogSoftmaxOp, NormOp, ReduceOp, SoftmaxOp
from tenfold.dialects.nn.reductions import Norm as Norm
from tenfold.dialects.nn.reductions import Reduction as Reduction
from tenfold.dialects.nn.resize import ResizeOp
from tenfold.dialects.nn.sampling import GridSampleOp, RoiAlignOp
from tenfold.dialects.nn.sizes import SizesOp
from tenfold.dialects.nn.threshold import ThresholdOp

Nn = Dialect(
    "nn",
    [
        ElementwiseOp,
        LookupOp,
        ThresholdOp,
        ConvOp,
        ConvTransposeOp,
        MatmulOp,
        PoolOp,
        ReduceOp,
        CumulateOp,
        SoftmaxOp,
        LogSoftmaxOp,
        NormOp,
        TopKOp,
        SuppressOp,
        ReshapeOp,
        TransposeOp,
        BroadcastOp,
        PadOp,
        ConcatOp,
        SliceOp,
        ExtendOp,
        IotaOp,
        GatherOp,
        GatherNdOp,
        ScatterNdOp,
        ScatterAlongOp,
        ResizeOp,
        GridSampleOp,
        RoiAlignOp,
        TakeAlongOp,
        LoopOp,
        IfOp,
        FailOp,
        SizesOp,
        LayerOp,
    ],
)
