from neurocae.cli.app import run_app
from pipelines.commands import app

run_app(app)
