"""Run the command line with `python -m microbelink`."""

from microbelink.cli import main

if __name__ == "__main__":
    main()
