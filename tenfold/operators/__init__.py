"""The formula of each `nn` op, written once in the `te` language, one family a file.

Integers wrap, and float steps are exact as written. Every file here is imported, which enters its
formulas in `FORMULAS`.
"""

from importlib import import_module
from pkgutil import iter_modules

from tenfold.operators.formula import FORMULAS, lower_operator

__all__ = ["FORMULAS", "lower_operator"]

for _family in iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")
