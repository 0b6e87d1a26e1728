"""`oks-plugin`. Exit status: 0 done, 1 `check` or `diff` failed, 2 unusable input or output."""

from __future__ import annotations

import sys
from typing import Sequence

from ..render.layout import printable
from ..structures.findings import InputError
from .arguments import parse
from .flags import with_flags

__all__ = ['main']
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    try:
        arguments = parse(argv)
        # Imported here, so that `--help` is quick, and Ctrl-C as quiet during start-up as after it.
        from .commands import run

        return run(arguments)
    except KeyboardInterrupt:
        print('oks-plugin: interrupted', file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except (InputError, OSError, MemoryError) as error:
        message = printable(with_flags(str(error))) or 'Out of memory.'
        print(f'oks-plugin: error: {message}', file=sys.stderr)
        return 2
