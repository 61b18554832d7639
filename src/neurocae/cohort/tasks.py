"""The classification tasks, and which diagnoses make up each class."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Task:
    """A classification task: the diagnoses to tell apart."""

    name: str
    classes: tuple[str, ...]
    """In the order of a network's outputs. The first is the positive one."""
    source: str | None = None
    """The task whose classifier this one is transferred from."""

    @property
    def title(self) -> str:
        return " vs ".join(self.classes)

    @property
    def tells_ad_from_nc(self) -> bool:
        return {"AD", "NC"} <= set(self.classes)

    def labelled(self, scans: pd.DataFrame) -> pd.DataFrame:
        """Select the scans that have one of the task's classes, with that class as `label`."""
        label = scans["diagnosis"]
        if "MCI" in self.classes:
            label = label.replace({"sMCI": "MCI", "pMCI": "MCI"})
        return scans.assign(label=label)[label.isin(self.classes)]

    def cases(self, scans: pd.DataFrame) -> pd.DataFrame:
        """Select what metrics count: each subject's first labelled scan. Needs visit order."""
        return self.labelled(scans).drop_duplicates("subject")


TASKS = {
    task.name: task
    for task in (
        Task("ad_vs_nc", ("AD", "NC")),
        Task("pmci_vs_nc", ("pMCI", "NC")),
        Task("smci_vs_nc", ("sMCI", "NC")),
        Task("pmci_vs_ad", ("pMCI", "AD")),
        Task("smci_vs_ad", ("sMCI", "AD")),
        Task("pmci_vs_smci", ("pMCI", "sMCI"), source="ad_vs_nc"),
        Task("ad_mci_nc", ("AD", "MCI", "NC")),
    )
}
DEFAULT_TASKS = ("ad_vs_nc", "pmci_vs_smci")
