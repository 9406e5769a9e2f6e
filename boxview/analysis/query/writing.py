"""Writing terms for the user, who clicked a class, a split or a bar."""

from __future__ import annotations

from boxview.analysis.query.syntax import Term, parse, quoted
from boxview.model.classes import ClassTable


def class_term(name: str) -> str:
    return f"class:{quoted(name)}"


def split_term(name: str) -> str:
    return f"split:{quoted(name)}"


def with_terms(query: str, terms: str, *, extend: bool = False) -> str:
    """Return the query with terms in the place of those on the same subject.

    If it has exactly these already, they go instead, so that a second click undoes the first.
    With extend, a value joins or leaves its key's list: class:car becomes class:car,bus.
    """
    new, old = parse(terms), parse(query, unfinished=True)
    subjects = {_subject(term) for term in new}
    replaced = [term for term in old if _subject(term) in subjects]
    if extend and len(new) == 1 and new[0].operator == ":":
        alike = [t for t in replaced if t.operator == ":" and t.negated == new[0].negated]
        values = {v.text: _closed(query[v.start : v.end]) for t in alike for v in t.values}
        for value in new[0].values:
            if values.pop(value.text, None) is None:
                values[value.text] = terms[value.start : value.end]
        listed = ",".join(filter(None, values.values()))
        terms = listed and terms[new[0].start : new[0].values[0].start] + listed
    elif set(map(_meaning, replaced)) == set(map(_meaning, new)):
        terms = ""
    parts = []
    for term in old:
        if term not in replaced:
            parts.append(_closed(query[term.start : term.end]))
        elif term is replaced[0]:
            parts.append(terms)
    return " ".join(filter(None, parts if replaced else [*parts, terms]))


def _subject(term: Term) -> str:
    """is:reviewed and is:difficult share a key but have nothing to do with each other."""
    return f"{term.key}:{term.values[0].text}" if term.key in ("is", "has") else term.key


def _meaning(term: Term) -> tuple[object, ...]:
    return term.key, term.operator, term.negated, frozenset(value.text for value in term.values)


def _closed(text: str) -> str:
    """Close a quote left open, which would swallow whatever is written after it."""
    terms = parse(f"{text} x", unfinished=True)
    last = terms[0].values[-1]
    return text + text[last.start] if len(terms) == 1 and last.literal else text


def without_key(query: str, key: str) -> str:
    terms = parse(query, unfinished=True)
    return " ".join(_closed(query[term.start : term.end]) for term in terms if term.key != key)


def with_classes_of(query: str, old: ClassTable, new: ClassTable) -> str:
    """Return the query with the new names of renamed classes, and without those that are gone."""
    if old is new:
        return query
    parts = []
    for term in parse(query):
        texts = [query[value.start : value.end] for value in term.values]
        for place, value in enumerate(term.values if term.key in ("class", "contains") else ()):
            was = old.find(value.text)
            if was is not None and new.find(value.text) is None:
                stays = was < len(new.entries) and new[was].alive
                texts[place] = quoted(new[was].name) if stays else ""
        if any(texts):
            parts.append(query[term.start : term.values[0].start] + ",".join(filter(None, texts)))
    return " ".join(parts)
