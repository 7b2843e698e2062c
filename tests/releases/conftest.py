import pytest

from releases import RELEASES


@pytest.fixture(params=RELEASES, ids=str)
def release(request):
    return request.param
