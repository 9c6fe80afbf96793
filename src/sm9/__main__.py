"""`python -m sm9` runs the command line."""

from sm9.cli import main

if __name__ == "__main__":
    main(prog_name="sm9")
