import pytest


@pytest.fixture
def quick_fits(monkeypatch):
    """The laws need no model that has learned much, so an epoch has few steps, and the baseline few units."""
    monkeypatch.setattr("minstats.training.batches.FEWEST_STEPS", 2)
    monkeypatch.setattr("minstats.estimators.baseline.simple_model.SET_UNITS", 64)
    monkeypatch.setattr("minstats.estimators.baseline.simple_model.POINT_UNITS", 32)
