"""Git repos that people work in: the guard, autocommit and checkout."""
