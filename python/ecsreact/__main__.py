"""`python -m ecsreact` is the `ecsreact` command."""

import sys

from ._inspector.cli import main

if __name__ == "__main__":
    sys.exit(main())
