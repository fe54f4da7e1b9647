"""The builders of `tenfold.nn`: each checks its Python arguments, and makes one `nn` op."""
