"""`python -m tokenloom` is the `tokenloom` command."""

from tokenloom.cli.app import main

if __name__ == "__main__":
    main()
