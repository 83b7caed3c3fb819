from hypothesis import settings

# The same examples on every run and machine, however slow it is.
settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
