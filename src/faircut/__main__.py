"""`python -m faircut`."""

from faircut.cli import main

if __name__ == "__main__":
    main()
