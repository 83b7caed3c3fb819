def pytest_configure(config):
    config.addinivalue_line("markers", "lessons: runs a whole lesson; `make lessons` selects these")
