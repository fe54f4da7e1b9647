"""From the loop level to LLVM IR text (`module.py`), and on to machine code (`machine.py`)."""
