"""`oks-plugin`. Exit status: 0 done, 1 `check` found an error, 2 unusable input."""

from __future__ import annotations

import sys
from typing import Sequence

from ..model.findings import InputError
from .arguments import build_parser

__all__ = ['main']


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    try:
        return arguments.run(arguments) or 0
    except (InputError, OSError) as error:
        print(f'oks-plugin: error: {error}', file=sys.stderr)
        return 2
