"""Drive the first stages one at a time. What they yield is overwritten at the next frame."""

import numpy as np
from signals import RATE

from talktrack import Settings, load_array
from talktrack.frontend import steps
from talktrack.frontend.setup import Setup
from talktrack.messages import ACTIVE, FILTER, LIFE, Prediction
from talktrack.tdoa.gcc import Correlator


def make_setup(*changes, array="uca:8:0.1", rate=RATE):
    return Setup(load_array(array), rate, Settings().changed(*changes))


def spectra(setup, audio):
    return steps.spectra(setup, [audio])


def correlations(setup, audio):
    correlator = Correlator(setup)
    return (correlator.correlate(frame) for frame in spectra(setup, audio))


def make_filters(*azimuths_deg, elevation_deg=20, std_deg=2, slots=None):
    filters = np.zeros(slots or Settings().bank.max_filters, FILTER)
    live = filters[: len(azimuths_deg)]
    live["state"], live["azimuth"] = ACTIVE, np.radians(azimuths_deg)
    live["elevation"] = np.radians(elevation_deg)
    live["azimuth_var"] = live["elevation_var"] = np.radians(std_deg) ** 2
    return filters


def make_prediction(*azimuths_deg):
    """Filters that are a second old."""
    filters = make_filters(*azimuths_deg)
    lives = np.zeros(len(filters), LIFE)
    lives["age_s"] = 1
    return Prediction(filters, lives)
