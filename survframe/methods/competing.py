"""Tell a caller who gives `competing` to a method without it where to go instead."""

import functools
from collections.abc import Callable
from typing import Any, cast

from survframe.errors import OptionError


def has_no_competing[Method: Callable[..., Any]](method: Method) -> Method:
    @functools.wraps(method)
    def call(*columns: Any, **options: Any) -> Any:
        if "competing" in options:
            raise OptionError(
                f"`competing` cannot be used with `{method.__name__}`. For the risk of the event "
                "when others can rule it out, use `cumulative_incidence` or, given covariates, "
                "`with_risk`. For the cause-specific hazard, name the others in `censored`."
            )
        return method(*columns, **options)

    return cast("Method", call)
