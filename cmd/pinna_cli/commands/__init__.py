"""One module a subcommand: parse, call the library, report."""
