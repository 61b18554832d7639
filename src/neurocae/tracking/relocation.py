"""Keep an embedded store whole when its folder is moved or copied.

MLflow records where artifacts lie by absolute path, and has no call to change that. A moved study
could not load its models, and a copied one would write into the original.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

_ADDRESSES = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def follow_move(database: Path) -> None:
    """Point each experiment at the folder of its artifacts beside the database, if it has one."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        places = connection.execute("SELECT experiment_id, artifact_location FROM experiments")
        for number, old in places.fetchall():
            new = database.resolve().parent / "mlruns" / str(number)
            if old.endswith(f"/mlruns/{number}") and old != str(new) and new.is_dir():
                for table, column in _ADDRESSES:
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                        {"old": old, "new": str(new)},
                    )
