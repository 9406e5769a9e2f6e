"""Finding what is wrong with a dataset."""

from boxview.analysis.checks.base import Subject
from boxview.analysis.checks.groups import ProblemGroup
from boxview.analysis.checks.pixels import RepeatedPicture, check_pixels
from boxview.analysis.checks.problems import Problems
from boxview.analysis.checks.registry import KINDS

__all__ = ["KINDS", "ProblemGroup", "Problems", "RepeatedPicture", "Subject", "check_pixels"]
