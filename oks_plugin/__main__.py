"""`python -m oks_plugin` is `oks-plugin`."""

import sys

from .cli import main

sys.exit(main())
