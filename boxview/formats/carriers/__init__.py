"""Rows, XML, JSON and tables: where a record's bytes lie, and how to change them."""
