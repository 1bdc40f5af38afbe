"""The one error that means "this input can't be used"."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """An input that Pulmo refuses: which file, why, and what to do about it."""

    def __init__(self, source: object, cause: str, remedy: str) -> None:
        super().__init__(str(source), cause, remedy)
        self.source, self.cause, self.remedy = self.args

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}. {self.remedy}."


@contextmanager
def refusing_damage(source: object, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises on a broken file into an `InputError`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(source, "there is no permission to read it", "Change its permissions") from error
    except Exception as error:
        detail = str(error).partition("\n")[0].rstrip(".:")[:160] or type(error).__name__
        cause = f"it is truncated, damaged or not {kind} ({detail})"
        raise InputError(source, cause, "Copy or export it again") from error
