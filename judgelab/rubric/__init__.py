"""The rubric model, its loader and its rules."""

from judgelab.rubric.loader import RubricSpec, load_rubric, rubrics
from judgelab.rubric.model import Rubric
from judgelab.rubric.rules import Vectors

__all__ = ["Rubric", "RubricSpec", "Vectors", "load_rubric", "rubrics"]
