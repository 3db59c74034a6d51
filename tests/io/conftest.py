import pytest

from tests.io.routes import ROUTES


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=ROUTES)
def route(request):
    return request.param


@pytest.fixture(params=["read", "command"])
def file_route(request):
    return request.param
