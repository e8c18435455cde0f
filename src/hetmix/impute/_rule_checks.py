"""Put each rule into words, and find the rows that break it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hetmix._parse import DAY
from hetmix._schema import Schema
from hetmix._table import Column, Study, Table
from hetmix._utils import UNSEEN, BoolArray, FloatMatrix, listing, note, quote
from hetmix.impute._matrix import as_matrix
from hetmix.impute._panel import is_fixed_column
from hetmix.impute._possible import nearest
from hetmix.impute._rules.constraints import LinearSum, Product
from hetmix.impute._rules.find import find_rules
from hetmix.impute._rules.rules import Family, Rules


def broken_rules(real: Table, drawn: Table, schema: Schema) -> pd.Series:
    """For each rule that the real rows keep, the share of the drawn rows that break it."""
    columns = sorted((c for c in real.columns if not c.has_items), key=lambda column: column.name)
    real_values = as_matrix(real, columns)
    values = as_matrix(drawn, columns)
    for index, column in enumerate(columns):
        if column.is_nominal:  # a level such as "(other)" is not blank
            values[drawn[column.name] == UNSEEN, index] = len(column.levels)
    people = real.shared_people if real.groups is None else real.groups
    rules = find_rules(
        columns, real_values, Study(replace(real, groups=people)).units, (), schema.keep
    )
    checks = rule_checks(rules, columns, values)
    if real.groups is not None and drawn.groups is not None:
        for index, column in enumerate(columns):
            if is_fixed_column(real_values[:, index], Study(real).units):
                n_values = pd.Series(values[:, index]).groupby(drawn.groups).transform("nunique")
                checks[fixed_in_words(column, schema)] = n_values.to_numpy() > 1
    return pd.Series({text: is_broken.mean() for text, is_broken in checks.items()}, dtype=float)


def fixed_in_words(column: Column, schema: Schema) -> str:
    return f"{quote(column.name)} is fixed for each {quote(schema.group)}"


def rule_checks(
    rules: Rules, columns: Sequence[Column], values: FloatMatrix
) -> dict[str, BoolArray]:
    """For each rule between the `columns`, a sentence that states it and the rows that break it.

    The sentences name columns, and none of their values.
    """
    names = [column.name for column in columns]
    numbers = rules.in_amounts(values)
    checks = {}
    for total in rules.totals:
        checks[_sum_in_words(total, columns)] = total.is_broken(numbers)
    for product in rules.products:
        checks[_product_in_words(product, names)] = product.is_broken(numbers)
    for order in rules.orders:
        if order.first >= len(columns):  # it compares a row with the person's previous one
            continue
        is_date = columns[order.first].is_date
        words = ("never before", "after") if is_date else ("never below", "above")
        relation = words[order.least_gap > 0]
        text = f"{quote(names[order.second])} is {relation} {quote(names[order.first])}"
        checks[text] = order.is_broken(numbers)
    for dummies in rules.dummies:
        members = listing(sorted(names[index] for index in dummies.columns), 6)
        how_many = "Exactly" if dummies.is_exact else "At most"
        checks[f"{how_many} one of {members} holds"] = dummies.is_broken(values)
    for shared in (shared for shared in rules.shared_blanks if shared[0] < len(columns)):
        is_blank = np.isnan(values[:, shared])
        text = f"{listing([names[index] for index in shared], 6)} are blank together"
        checks[text] = np.asarray(is_blank.any(1) & ~is_blank.all(1))
    stated: set[frozenset[int]] = set()
    for family in rules.families:
        checks |= _family_checks(family, names, values, stated)
    return checks


def _family_checks(
    family: Family, names: Sequence[str], values: FloatMatrix, stated: set[frozenset[int]]
) -> Iterator[tuple[str, BoolArray]]:
    """Two columns that determine each other are one rule, so `stated` pairs are skipped."""
    parent = values[:, family.parent]
    closest = nearest(family.keys, parent)
    for rule in family.functions:
        pair = frozenset((family.parent, rule.child))
        if pair in stated:
            continue
        stated.add(pair)
        implied = np.where(family.keys[closest] == parent, rule.results[closest], np.nan)
        if len(rule.line):
            implied = parent * rule.line[0] + rule.line[1]
        tolerance = 1e-6 * (np.nanmax(rule.results) - np.nanmin(rule.results))
        text = f"{quote(names[family.parent])} determines {quote(names[rule.child])}"
        yield text, np.abs(values[:, rule.child] - implied) > tolerance
    is_comparable = family.is_ordered | (family.keys[closest] == parent)
    for skip in family.skips:
        child = quote(names[skip.child])
        text = f"{child} does not apply for some values of {quote(names[family.parent])}"
        is_broken = family.skipped(skip, parent) & is_comparable & ~np.isnan(values[:, skip.child])
        yield text + ", with few exceptions" * (not skip.is_strict), is_broken & skip.is_strict


def _sum_in_words(total: LinearSum, columns: Sequence[Column]) -> str:
    result = columns[total.columns[0]]
    terms = []
    for index, weight in zip(total.columns[1:], -total.weights[1:], strict=True):
        term = quote(columns[index].name)
        if result.is_date and not columns[index].is_date and abs(weight) == DAY:
            term += " days"
        elif abs(weight) != 1:
            term = f"{abs(weight):.6g} × {term}"
        terms.append(("+ " if weight > 0 else "- ") + term)
    if abs(total.constant) > 1e-6 * result.sd:
        terms.append(f"{'+' if total.constant > 0 else '-'} {abs(total.constant):.6g}")
    terms.sort(key=lambda term: term.startswith("-"))
    return f"{quote(result.name)} = " + " ".join(terms).removeprefix("+ ")


def _product_in_words(product: Product, names: Sequence[str]) -> str:
    above = [] if product.factor == 1 else [f"{product.factor:.6g}"]
    below: list[str] = []
    for index, power in sorted(zip(product.columns[1:], product.powers, strict=True)):
        term = quote(names[index]) + ("" if abs(power) == 1 else f"^{abs(power):g}")
        (above if power > 0 else below).append(term)
    formula = " / ".join([" × ".join(above) or "1", *below])
    return f"{quote(names[product.columns[0]])} = {formula}"


def note_skips(rules: Rules, columns: Sequence[Column]) -> None:
    """Tell the user which cells will stay empty, as they do not apply."""
    parents: dict[tuple[str, bool], list[str]] = {}
    for family in rules.families:
        for rule in family.skips:
            key = (columns[family.parent].name, rule.is_strict)
            parents.setdefault(key, []).append(columns[rule.child].name)
    for (parent, is_strict), children in parents.items():
        rows = "no row" if is_strict else "hardly any row"
        note(
            f"For some values of {quote(parent)}, {rows} has a value of {listing(children)}. "
            "Those cells do not apply, and stay empty. To fill them, pass --keep with the "
            "column (in a schema: keep)."
        )
