"""Loss, delay and traffic in packet networks (11.3). Delays are in ms, times in seconds and sizes in bytes."""

from bimarkov.applications.networks.delay import DelayModel, fit_delay
from bimarkov.applications.networks.loss import LossModel, fit_loss
from bimarkov.applications.networks.probes import Probes, read_probes
from bimarkov.applications.networks.traffic import Profile, compare_traffic, fit_traffic, queue_delays, read_packets

__all__ = [
    "DelayModel",
    "LossModel",
    "Probes",
    "Profile",
    "compare_traffic",
    "fit_delay",
    "fit_loss",
    "fit_traffic",
    "queue_delays",
    "read_packets",
    "read_probes",
]
