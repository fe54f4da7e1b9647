"""Finds the operators of a graph that its outputs depend on, in this call or in a later one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from tenfold.frontend.tflite.file import FileGraph, FileOperator, FileTensor, ModelFile


def needed_operators(
    file: ModelFile, graph: FileGraph, outputs: Iterable[FileTensor]
) -> list[FileOperator]:
    """The operators that `outputs` depend on, in the file's order.

    The first graph needs a write to a variable if it needs a read. All writes are kept once other
    graphs share in the variables, except for those that only give them their first values.
    """
    handles = {
        tensor: (each.options.get("Container") or "", each.options.get("SharedName") or "")
        for each in graph.operators
        if each.kind == "VAR_HANDLE"
        for tensor in each.outputs
    }
    is_shared = graph is not file.graphs[0] or any(map(_runs_graphs, graph.operators))
    writers: defaultdict[object, list[FileOperator]] = defaultdict(list)
    wanted: list[object] = [*outputs, _ALWAYS]
    for operator in graph.operators:
        written: list[object] = [each for each in operator.inputs if each and each.is_variable]
        if operator.kind == "ASSIGN_VARIABLE":
            handle = operator.input(0)
            written.append(handles[handle] if handle in handles and not is_shared else _ALWAYS)
        elif operator.kind == "CALL_ONCE" or _assigns(file, operator):
            written.append(_ALWAYS)
        for each in (*operator.outputs, *written):
            writers[each].append(operator)
    needed: set[FileOperator] = set()
    while wanted:
        for operator in writers.pop(wanted.pop(), ()):
            if operator not in needed:
                needed.add(operator)
                wanted += operator.inputs
                wanted += [handles[each] for each in operator.inputs if each in handles]
    return [each for each in graph.operators if each in needed]


_ALWAYS = object()


def _runs_graphs(operator: FileOperator) -> bool:
    return operator.kind != "CALL_ONCE" and bool(operator.subgraphs)


def _assigns(file: ModelFile, operator: FileOperator) -> bool:
    """Whether it runs a graph that assigns to a variable, at any depth."""
    pending, seen = operator.subgraphs, set[int]()
    while pending:
        if (index := pending.pop()) not in seen and 0 <= index < len(file.graphs):
            seen.add(index)
            for inner in file.graphs[index].operators:
                if inner.kind == "ASSIGN_VARIABLE":
                    return True
                pending += inner.subgraphs
    return False
