"""`python -m fer`."""

from fer.cli.main import run

if __name__ == "__main__":
    run()
