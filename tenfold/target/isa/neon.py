"""The types of NEON's intrinsics, as patterns, for both Arm architectures.

The intrinsics are overloaded, and exist for some types only, so their names must spell those.
"""

DOT = r"(v2i32\.v8i8|v4i32\.v16i8)"
HALVES_OR_WORDS = r"(v[48]i16|v[24]i32)"
INTEGERS = r"(v(8|16)i8|v[48]i16|v[24]i32)"
PAIRS = r"(v4i16\.v8i8|v8i16\.v16i8|v2i32\.v4i16|v4i32\.v8i16|v2i64\.v4i32)"
