"""`python -m pointscene_core` is the `pointscene` command."""

import sys

from pointscene_core.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
