"""Lets one detector fail, and the others go on."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

import numpy as np

from ..structures.findings import Finding

_SURVIVED: tuple[type[Exception], ...] = (Exception,)


class Attempts:
    """`failures` has a warning for each thing that could not be looked for."""

    def __init__(self) -> None:
        self.failures: list[Finding] = []

    @contextmanager
    def looking_for(self, code: str) -> Iterator[None]:
        try:
            # Damaged files hold numbers that overflow. They become NaN, which shows nothing.
            with np.errstate(over='ignore', invalid='ignore'):
                yield
        except _SURVIVED as error:
            message = f'Could not look for {code} ({type(error).__name__}: {error}).'
            finding = Finding('warning', 'explanation-failed', message, [code])
            self.failures += [] if finding in self.failures else [finding]
