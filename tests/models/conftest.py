import pytest

from tests.models.support import Residual


@pytest.fixture(scope="session")
def residual():
    return Residual()


@pytest.fixture(scope="session")
def compiled(residual):
    return residual.model.compile("llvm")
