"""`tenfold.export`: a kernel, a model or a network as an object and a C header."""
