"""`python -m framewarp` is the `framewarp` command."""

import sys

from framewarp._cli import main

if __name__ == "__main__":
    sys.exit(main())
