"""What a reader should know about a fit."""

from typing import Literal, NamedTuple


class Note(NamedTuple):
    """Programs go by the kind, since the wording may change. docs/selecting.md lists the kinds."""

    kind: str
    severity: Literal["warning", "routine"]  # a warning could change a conclusion
    text: str

    @classmethod
    def warning(cls, kind: str, text: str) -> "Note":
        return cls(kind, "warning", text)

    @classmethod
    def routine(cls, kind: str, text: str) -> "Note":
        return cls(kind, "routine", text)

    def within(self, setting: str) -> "Note":
        """As a note about another fit, such as "In the audit"."""
        return self._replace(text=f"{setting}, {self.text[0].lower()}{self.text[1:]}")
