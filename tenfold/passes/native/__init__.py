"""The last steps before LLVM IR."""

PASSES: dict[str, str] = {}
