"""The refusals of a model that have a remedy. asking.py carries each out."""

from ..core.errors import Stuck
from . import error_text


class Malformed(Stuck):
    """The model's own output was empty or could not be parsed. It is asked again."""


class TooLong(Stuck):
    """The conversation does not fit the model. It is shortened."""

    @property
    def limit(self) -> int | None:
        """How many tokens the model takes, if the server said."""
        return error_text.token_limit(str(self))


class FilesRefused(Stuck):
    """The model takes only text. It is asked without the files."""

    # The start of the media type of the files that it is about.
    media = ""


class ImagesRefused(FilesRefused):
    """The model takes no images, or not these."""

    media = "image/"


class PdfsRefused(FilesRefused):
    """The model takes no PDFs, or not these."""

    media = "application/pdf"


class TooManyFiles(FilesRefused):
    """The model takes fewer files in one request. The older half are left out."""


class FormRefused(Stuck):
    """The server refuses the order of the messages, or a field in them. They are sent in a plainer form."""


class Final(Stuck):
    """The same conversation would fail again, so Retry is not offered."""


class CutOff(Stuck):
    """The reply stopped early. What it says is kept and marked, and none of its calls runs."""
