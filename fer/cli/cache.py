"""`fer cache`."""

import argparse

from fer.cli.columns import columns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    parser.add_argument("--clear", action="store_true", help="the same as the action `clear`")


def run(arguments: argparse.Namespace) -> None:
    from fer.core.cache import cache_folder, cache_usage, clear_cache

    if arguments.clear or arguments.action == "clear":
        removed, kept = clear_cache()
        print(f"removed {removed / 1e6:.1f} MB from {cache_folder()}")
        if kept:
            print(f"kept {kept / 1e6:.1f} MB that a running command is using")
        return
    usage = cache_usage()
    rows = [[kind, len(sizes), f"{sum(sizes) / 1e6:.1f}"] for kind, sizes in usage.items()]
    print(cache_folder())
    print(columns([["kind", "entries", "MB"], *rows]) if rows else "empty")
