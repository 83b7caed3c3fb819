"""The data sets that go by a name: those that are downloaded, and the generated shapes."""
