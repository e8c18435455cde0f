"""Unpenalised regression on a plain design matrix, with model-based and robust variances."""

from hetmix._regression.fit import CollinearityError, SeparationError, fit_regression
from hetmix._regression.likelihoods import CoxLikelihood, Family
from hetmix._regression.result import FEW_UNITS, Regression, Variance
from hetmix._regression.terms import Term, terms_of
