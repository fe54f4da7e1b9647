"""Branch-free algorithms for math functions, as te expressions on float64.

They fuse no multiply-add, so they give the same bits on every target. Each takes `narrow`, which
says that its arguments were float32 and its result will be rounded to that: it then needs shorter
series, and no arithmetic on pairs. docs/math.md lists their accuracy.
"""
