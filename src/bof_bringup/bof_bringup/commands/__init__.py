"""One module for each subcommand. They import heavy libraries only when they run, so help is instant."""
