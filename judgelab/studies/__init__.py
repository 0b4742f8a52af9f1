"""One question a file. Each study returns a result object."""
