import pytest


@pytest.fixture
def short_epochs(monkeypatch):
    """The laws need no model that has learned anything, so an epoch need not repeat its few sets."""
    monkeypatch.setattr("minstats.transforms.batches.FEWEST_STEPS", 2)
