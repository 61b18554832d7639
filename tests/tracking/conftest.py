def pytest_configure(config):
    # As a plugin, so that the folders that use it share one server.
    config.pluginmanager.import_plugin("tests.registry")
