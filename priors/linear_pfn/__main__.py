import gc
import sys

from linear_pfn.cli import main

if __name__ == "__main__":
    # Searching the libraries' objects for garbage, at import and at exit, would take a second.
    gc.set_threshold(500_000)
    status = main()
    gc.freeze()
    sys.exit(status)
