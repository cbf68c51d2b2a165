"""`python -m barchan` runs the command line."""

from barchan.cli.main import main

if __name__ == "__main__":
    main()
