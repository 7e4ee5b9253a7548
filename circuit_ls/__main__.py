import sys

from circuit_ls.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
