import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's own cache of datasets and teachers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HWFLOW_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
