"""The steps of `sched-to-loops`.

First it decides: `placement` says where each stage runs, and `regions` which elements it computes
there. Then it writes: `function` the signature, `prologue` the checks on a call, `stages` the
nests, and `formulas` their bodies.
"""
