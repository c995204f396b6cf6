"""The `pinna` command. Each subcommand imports the library only when it runs, so that help is instant."""
