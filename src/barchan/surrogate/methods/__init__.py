"""The methods among which `Surrogate` chooses. None knows of another."""

from barchan.surrogate.methods import network, oscillation, particles, pod
from barchan.surrogate.protocol import Method

# Those that are cheaper to fit come first. A Gaussian process is cubic in the number of snapshots.
METHODS = {
    "pod": Method(pod.candidates, most_snapshots=2_000, most_in_series=1_000),
    "oscillation": Method(oscillation.candidates, most_snapshots=2_000),
    "particles": Method(particles.candidates, most_snapshots=2_000, most_in_series=200),
    "network": Method(network.candidates),
}
