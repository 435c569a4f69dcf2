"""One thin module per command, each with `run(args, console) -> int`."""
