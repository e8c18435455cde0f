"""Benchmarks. Each public module writes the page of its name in docs/benchmarks.

A module's docstring is the page's title and method, `PEERS` names the packages whose versions
the page gives, and `run()` yields the results as Markdown. `_figures.HEADLINES` says which of
those go on the figures page.
"""
