from .core.shapes import Cohort as Cohort
