"""The default chain: GCC, P-SRP with K-SRP, the classifier, the activity model and the bank."""

from talktrack.beams.ownership import Beamformer
from talktrack.chains.stages import make_activity_model, make_localizer_and_detector
from talktrack.detection.activity import ActivityModel, Weigher, fixed_activity
from talktrack.frontend.setup import Setup
from talktrack.messages import Spectrum, Step
from talktrack.tdoa.gcc import Correlator
from talktrack.tracking.bank import FilterBank


class BankChain:
    """Tracks several talkers with a bank of Kalman filters."""

    def __init__(self, setup: Setup, activity_model: ActivityModel | None = None) -> None:
        """Without an `activity_model`, it has the one that the settings name."""
        settings, self._bank = setup.settings, FilterBank(setup)
        self.filters, self.std_scale = self._bank.filters, settings.bank.std_scale
        self._beamformer = Beamformer(setup, len(self.filters)) if settings.beams.enabled else None
        self._localizer, self._detector = make_localizer_and_detector(setup)
        self._model = activity_model or make_activity_model(setup)
        self._weigher = self._model if isinstance(self._model, Weigher) else None
        self._correlator = Correlator(setup, self._weigher is not None)
        self._fixed = fixed_activity(setup)
        self._feeds_back = settings.tracker != "kfb"

    def step(self, spectrum: Spectrum, loss_ratio: float) -> Step:
        spectrum = self._weigher.weigh(spectrum) if self._weigher else spectrum
        prediction, activity = self._bank.predict(), self._fixed
        beams = self._beamformer.steer(spectrum, prediction.filters) if self._beamformer else None
        correlation = self._correlator.correlate(spectrum, beams.tracked if beams else None)
        expected = prediction.filters if self._feeds_back else None
        candidates = self._localizer.locate(correlation, expected)
        candidates = self._detector.classify(candidates, spectrum, loss_ratio)
        if self._model and beams:
            activity = self._model.judge(spectrum, beams, prediction, loss_ratio)
        born, died = self._bank.update(candidates, beams, activity)
        for slot in born:
            if self._beamformer:
                self._beamformer.start(slot)
            if self._model:
                self._model.start(slot)
        return Step(self.filters, correlation, candidates, beams, born, died)

    def coast(self) -> None:
        self._bank.coast()
