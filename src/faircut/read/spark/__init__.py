"""Spark DataFrames: counted on the executors, and decided by native column expressions."""

from faircut.read.spark.counting import read_spark
from faircut.read.spark.deciding import apply_spark

__all__ = ["apply_spark", "read_spark"]
