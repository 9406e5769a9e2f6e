"""The script that the bundle runs."""

from boxview.cli.launch import run

run()
