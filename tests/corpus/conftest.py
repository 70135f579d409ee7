import pytest

from support.corpus import shrink_tasks


@pytest.fixture
def small_tasks(monkeypatch):
    shrink_tasks(monkeypatch.setattr)
