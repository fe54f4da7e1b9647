"""The last steps before LLVM IR."""

PASSES: dict[str, str] = {
    "native-expand-math": "expand_math:ExpandMathPass",
    "native-outline-parallel": "outline_parallel:OutlineParallelPass",
    "native-outline-parts": "outline_parts:OutlinePartsPass",
}
