"""The record of one check of a study's design."""

from typing import NamedTuple


class DesignCheck(NamedTuple):
    """A row of the design table.

    Attributes:
        check: The name of the check.
        finding: Its result.
        action: What the analysis did, or what the user can do, with parameters in backticks. A check with an action is
            also logged as a warning.
        column: The metadata column that was checked, if any.
        p_value: The P value of the difference between the groups, or NaN.
        is_retested: Whether the hits were retested with `column` as a covariate.
    """

    check: str
    finding: str
    action: str = ""
    column: str = ""
    p_value: float = float("nan")
    is_retested: bool = False

    @property
    def message(self) -> str:
        """The finding followed by the action, as the text of a warning."""
        return f"{self.finding} {self.action}".strip()
