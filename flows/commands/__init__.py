"""One module for each command, named after it.

A module's docstring is the command's help. It has `add_arguments(parser)` and
`run_command(args)`. Slow imports belong inside `run_command`, so that `--help` stays quick.
"""
