"""Whatever consumes IR: the LLVM emitter, the JIT, compiled programs, export and the devices."""
