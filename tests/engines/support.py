from sm9.engines.interface import Term


def by_table(engine, space, table, scalars):
    """Multiply by a table that the engine built."""
    return engine.multiply_term(space, Term(scalars, [], table))
