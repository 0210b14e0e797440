"""`python -m bimarkov` is the same as `bimarkov`."""

import sys

from bimarkov.cli import main

if __name__ == "__main__":
    sys.exit(main())
