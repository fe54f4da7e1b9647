"""tenfold: a compiler for tensor expressions, fixed-point inference and binarised networks."""
