"""Writes the `prefetch` primitive: touches each cache line that a later iteration will read."""

from __future__ import annotations

from tenfold.analysis.index import ceildiv
from tenfold.analysis.schedule import Access, Part, Stage, Tensor
from tenfold.dialects import native
from tenfold.passes.sched.lowering.loops import OpenLoops
from tenfold.passes.sched.lowering.placement import Placement, Site
from tenfold.passes.sched.lowering.regions import Regions
from tenfold.passes.sched.lowering.storage import Storage

_CACHE_LINE_BYTES = 64


def prefetch(regions: Regions, storage: Storage, site: Site, tensor: Tensor, offset: int) -> None:
    """Writes the prefetches, if the tensor is read inside the site's loop and stored outside it."""
    writer, readers = storage.writer, _readers(regions.placement, site, tensor)
    if not readers or not tensor.shape:
        return
    spans, buffer = regions.region(tensor, readers, site), storage.buffer(tensor)
    var = regions.nests[site.stage].variables[site.loop]
    element_bytes = max(buffer.value.type.element_type.bitwidth // 8, 1)
    steps = [1] * (len(spans) - 1) + [_CACHE_LINE_BYTES // element_bytes]
    with OpenLoops(writer) as loops:
        counts = [ceildiv(span.extent, step) for span, step in zip(spans, steps, strict=True)]
        lines = loops.sweep([f"{tensor.name}.prefetch"] * len(spans), counts)
        origins = (span.origin.substitute({var: var.expr + offset}) for span in spans)
        index = [o + line * step for o, line, step in zip(origins, lines, steps, strict=True)]
        writer.add(native.PrefetchOp(buffer.value, writer.index(buffer.layout.offset(index))))


def _readers(placement: Placement, site: Site, tensor: Tensor) -> dict[Stage, list[Access]]:
    stage = tensor.stage
    if stage in placement.sites and site in placement.around(stage):
        return {}
    return {
        reader: inside
        for reader, accesses in placement.readers[stage].items()
        if reader is site.stage or site in placement.around(reader)
        if (inside := [a for a in accesses if a.tensor is tensor and a.part is Part.TERM])
    }
