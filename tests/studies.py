"""A `neurocae init` folder under git and DVC."""

from tests.cohorts import command, set_options

GIT_USER = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in [("NAME", "neurocae tests"), ("EMAIL", "tests@neurocae.invalid")]
}


class StudyFolder:
    def __init__(self, folder, *settings, remote, env=None):
        self.folder = folder
        self.env = GIT_USER | {"DVC_SITE_CACHE_DIR": str(folder.parent / "dvc-site")} | (env or {})
        command(
            "neurocae", "init", folder, *set_options(*settings), cwd=folder.parent, env=self.env
        )
        self("dvc", "remote", "add", "--default", "store", remote)

    def __call__(self, *arguments, **options):
        return command(*arguments, cwd=self.folder, env=self.env, **options)

    def publish(self):
        """Push the data and commit; give the commit."""
        self("dvc", "add", "data")
        self("dvc", "push", "data.dvc")
        return self.commit()

    def commit(self):
        self("git", "add", "--all")
        self("git", "commit", "--allow-empty", "--message=Update the study")
        return self("git", "rev-parse", "HEAD").stdout.strip()

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))
