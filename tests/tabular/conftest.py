import jaxtyping
import pytest


@pytest.fixture
def unchecked_shapes():
    """For tests of hundreds of fits, whose time the checks would double."""
    jaxtyping.config.update("jaxtyping_disable", True)
    yield
    jaxtyping.config.update("jaxtyping_disable", False)
