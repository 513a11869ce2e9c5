import sys

from pfnkit.cli import main

if __name__ == "__main__":
    sys.exit(main())
