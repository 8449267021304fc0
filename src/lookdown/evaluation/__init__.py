"""Matching and average precision, on whole scenes."""

from lookdown.evaluation.matching import Matching, Outcome, match
from lookdown.evaluation.predict import predict_dataset
from lookdown.evaluation.scores import ClassScore, Scores, score
from lookdown.evaluation.threshold import best_threshold

__all__ = ["ClassScore", "Matching", "Outcome", "Scores", "best_threshold", "match", "predict_dataset", "score"]
