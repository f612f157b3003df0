"""What `maketables` reads, to put several results in one LaTeX or HTML table."""

from typing import Any


class Exported:
    """For a result whose `summary` is a table of estimates."""

    __slots__ = ()
    summary: Any

    @property
    def __maketables_coef_table__(self) -> Any:
        if "estimate" not in (summary := self.summary()).table:
            raise AttributeError("This model has no coefficients. Tabulate one of its effects.")
        frame = summary.to_frame().set_index("term")
        frame = frame.set_axis(["b", "se", "p", "ci95l", "ci95u"], axis=1)
        return frame.assign(t=frame.b / frame.se)

    @property
    def __maketables_depvar__(self) -> str:
        return str(self.summary().facts["Outcome"])

    @property
    def __maketables_fixef_string__(self) -> str | None:
        listed = self.summary().facts.get("Fixed effects", "")
        return "+".join(part.rpartition(" (")[0] for part in listed.split(" levels), ")) or None

    def __maketables_stat__(self, key: str) -> Any:
        names = {"N": "Rows", "se_type": "Standard errors", "first_stage_f": "First-stage F"}
        return self.summary().facts.get(names.get(key, key.capitalize()))

    @property
    def __maketables_stat_labels__(self) -> dict[str, str]:
        return {"first_stage_f": "First-stage F", "clusters": "Clusters"}

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        keys = "N", "clusters", "first_stage_f"
        return [key for key in keys if self.__maketables_stat__(key) is not None]
