"""The errors that survframe raises."""


class SurvframeError(ValueError):
    """The base of every error that survframe raises."""


class OptionError(SurvframeError):
    """An option has a bad value, or does not go with another."""


class ColumnError(SurvframeError):
    """A column is absent, or has a name or dtype that cannot be used."""


class DataError(SurvframeError):
    """A column holds values that cannot be used."""
