"""The errors that a user can mend."""

BAD_INPUT = 2
"""The exit status for them."""


class InputError(ValueError):
    """Bad data or parameters. A command prints the message once and exits with status 2."""


class RowError(InputError):
    """A row that an algorithm cannot take. `row` counts from 0 over the rows that it was given."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row = row
        self.problem = problem

    def __str__(self) -> str:
        return f"row {self.row} {self.problem}"
