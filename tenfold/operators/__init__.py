"""The formula of each `nn` and `qnn` op, written once, one family a file.

Integers wrap, and float steps are exact as written. Every file here is imported, which enters its
formulas in `FORMULAS`.
"""

from importlib import import_module
from pkgutil import walk_packages

from tenfold.operators.formula import FORMULAS, lower_operator

__all__ = ["FORMULAS", "lower_operator"]

for _family in walk_packages(__path__, f"{__name__}."):
    import_module(_family.name)
