"""The error family. Each error carries its cause, its cure and its exit status."""


class TbaseError(Exception):
    """An error that the user is told of in plain words, without a traceback."""

    status = 2

    def __init__(self, code: str, message: str, cure: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.cure = cure


class SetupError(TbaseError):
    """A wrong flag, revision, setting or installation."""


class MeasureError(TbaseError):
    """The tests gave no answer that can be trusted."""

    status = 3


class Interrupted(TbaseError):
    """The user pressed Ctrl-C, or the process was asked to stop."""

    status = 130

    def __init__(self) -> None:
        super().__init__("interrupted", "interrupted", "run it again: finished tests are kept")
