"""``python -m fasttok``."""

import sys

from fasttok._cli import main

if __name__ == "__main__":
    sys.exit(main())
