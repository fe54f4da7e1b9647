"""The template for products: reductions that reuse their operands, float or integer.

Every product takes the same steps, with the numbers of its row in `target.isa.dots`:

1. `epilogue` finds the element-wise stage that finishes it, which becomes the root of its nest.
2. `register_tile` sizes the tile of accumulators.
3. `nest` writes the loops.

Only the way that operands reach the cache differs, and so the size of the blocks. A formula reads
them `in_place`. A kernel with packed weights reads a `staged` copy of its data.
"""
