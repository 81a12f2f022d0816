"""``python -m hnr`` is the command ``hnr``."""

import sys

from hnr.cli import main

if __name__ == "__main__":
    sys.exit(main())
