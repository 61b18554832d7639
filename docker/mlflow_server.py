"""Start `mlflow server` on PostgreSQL with authentication on, and make its three users.

Everything comes from the environment; arguments are passed on to `mlflow server`. Passwords are
set at every start, so changing a Secret and restarting rotates them.
"""

import configparser
import os
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

lazy from mlflow.server.auth.sqlalchemy_store import SqlAlchemyStore  # Reads the environment.

# libpq fills this in from the PG* variables, which keeps the password out of files and logs.
DATABASE = "postgresql+psycopg2://"

PASSWORDS = {
    "admin": "MLFLOW_AUTH_ADMIN_PASSWORD",
    "pipeline": "MLFLOW_PIPELINE_PASSWORD",
    "serving": "MLFLOW_SERVING_PASSWORD",
}
SECRETS = ("MLFLOW_FLASK_SERVER_SECRET_KEY", *PASSWORDS.values())
REQUIRED = ("PGHOST", "PGUSER", "PGPASSWORD", "MLFLOW_ARTIFACTS_DESTINATION", *SECRETS)
MIN_SECRET_LENGTH = 12

DEFAULTS = {
    # Several stores that speak S3 refuse the checksums that boto3 adds.
    "AWS_REQUEST_CHECKSUM_CALCULATION": "when_required",
    "AWS_RESPONSE_CHECKSUM_VALIDATION": "when_required",
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_WORKERS": "2",
    "PGCONNECT_TIMEOUT": "10",
}


def check_environment() -> None:
    if missing := [name for name in REQUIRED if not os.environ.get(name)]:
        sys.exit(f"Set {', '.join(missing)}: there is no default.")
    if short := [name for name in SECRETS if len(os.environ[name]) < MIN_SECRET_LENGTH]:
        sys.exit(f"Give {', '.join(short)} at least {MIN_SECRET_LENGTH} characters.")


def write_auth_settings() -> Path:
    settings = configparser.ConfigParser()
    settings["mlflow"] = {
        "database_uri": DATABASE,
        "admin_username": "admin",
        "default_permission": "READ",
        # Without the cache every logged metric pays for a password hash.
        "auth_cache_ttl_seconds": "60",
    }
    path = Path(tempfile.mkdtemp()) / "auth.ini"
    with path.open("w") as file:
        settings.write(file)
    return path


def make_users() -> None:
    store = SqlAlchemyStore()
    store.init_db(DATABASE)
    for user, variable in PASSWORDS.items():
        save = store.update_user if store.has_user(user) else store.create_user
        save(user, os.environ[variable], is_admin=user == "admin")
    # The pipeline owns what it creates. This lets it carry on a study that a person began.
    for kind in ("experiment", "registered_model"):
        store.grant_user_permission("pipeline", kind, "*", "EDIT")


def main() -> NoReturn:
    check_environment()
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    os.environ["MLFLOW_AUTH_CONFIG_PATH"] = str(write_auth_settings())
    make_users()
    server = [sys.executable, "-m", "mlflow", "server", "--app-name=basic-auth"]
    os.execv(sys.executable, [*server, f"--backend-store-uri={DATABASE}", *sys.argv[1:]])


if __name__ == "__main__":
    main()
