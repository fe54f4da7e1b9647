"""Whatever consumes IR: the LLVM emitter, the JIT and its runtime, and the devices."""
