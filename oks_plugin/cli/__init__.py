"""`oks-plugin`. Exit status: 0 done, 1 `check` or `diff` failed, 2 unusable input or output."""

from __future__ import annotations

import sys
from typing import Sequence

__all__ = ['main']

_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    try:
        # This is imported here, so that Ctrl-C is as quiet during start-up as after it.
        from .commands import run

        return run(argv)
    except KeyboardInterrupt:
        print('oks-plugin: interrupted', file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
