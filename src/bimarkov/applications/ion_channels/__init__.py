"""Single-channel kinetics (11.1). Times are in seconds and concentrations in molar; level 0 is shut."""

from bimarkov.applications.ion_channels.fitting import MechanismFit, fit_mechanism
from bimarkov.applications.ion_channels.idealising import Idealisation, idealise
from bimarkov.applications.ion_channels.kinetics import Bursts, Kinetics
from bimarkov.applications.ion_channels.mechanism import Mechanism
from bimarkov.applications.ion_channels.patch import Patch

__all__ = ["Bursts", "Idealisation", "Kinetics", "Mechanism", "MechanismFit", "Patch", "fit_mechanism", "idealise"]
