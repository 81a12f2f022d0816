"""Learn a log-concave law on the reals or the integers, even from spoiled data.

After Diakonikolas, Kane and Stewart, "Efficient robust proper learning of log-concave
distributions", arXiv:1606.03077.
"""

from hnr.logconcave.fit import fit_logconcave, fit_logconcave_mixture
from hnr.logconcave.laws import LogConcave, LogConcaveMixture

__all__ = ["LogConcave", "LogConcaveMixture", "fit_logconcave", "fit_logconcave_mixture"]
