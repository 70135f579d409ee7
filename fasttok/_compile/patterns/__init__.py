"""From a regular expression to a table: `parser`, `tree`, `dfa`, then `bimachine` or `families`."""
