"""A linear method as data: its update, its schedule, its average and its batches."""

from sgsim.rules.batches import DEFAULT_BATCH_SIZE, Batches
from sgsim.rules.coefficients import Coefficients
from sgsim.rules.rule import Rule
from sgsim.rules.update import Update

__all__ = ["DEFAULT_BATCH_SIZE", "Batches", "Coefficients", "Rule", "Update"]
