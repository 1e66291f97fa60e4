import pytest
from support.cloakroom import write_cloakroom


@pytest.fixture(scope="session")
def cloakroom(tmp_path_factory):
    return write_cloakroom(tmp_path_factory.mktemp("tasks") / "cloakroom")
