import sys

from linear_pfn.cli import main

if __name__ == "__main__":
    sys.exit(main())
