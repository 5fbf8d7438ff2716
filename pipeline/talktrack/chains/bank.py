"""The default chain: GCC, P-SRP with K-SRP, the classifier with its speech cue, and the bank."""

from talktrack.beams.ownership import Beamformer
from talktrack.chains.stages import make_localizer_and_detector
from talktrack.detection.speech_cue import SpeechCue
from talktrack.messages import Spectrum, Step
from talktrack.tdoa.gcc import Correlator
from talktrack.tdoa.setup import Setup
from talktrack.tracking.bank import FilterBank


class BankChain:
    def __init__(self, setup: Setup) -> None:
        settings = setup.settings
        self.bank = FilterBank(setup)
        self.filters, self.std_scale = self.bank.filters, settings.bank.std_scale
        self.beamformer = Beamformer(setup, len(self.filters)) if settings.beams.enabled else None
        self.correlator = Correlator(setup)
        self.localizer, self.detector = make_localizer_and_detector(setup)
        self.cue = SpeechCue(setup) if settings.detection.speech_cue else None
        self._feeds_back = settings.tracker != "kfb"

    def step(self, spectrum: Spectrum, loss_ratio: float) -> Step:
        expected = self.bank.predict()
        beams = self.beamformer.steer(spectrum, expected) if self.beamformer else None
        correlation = self.correlator.correlate(spectrum, beams.tracked if beams else None)
        candidates = self.localizer.locate(correlation, expected if self._feeds_back else None)
        candidates = self.detector.classify(candidates, spectrum, loss_ratio)
        speech = (
            self.cue.listen(spectrum, beams, expected, loss_ratio) if self.cue and beams else None
        )
        return Step(self.bank.update(candidates, beams, speech), correlation, candidates, beams)

    def coast(self) -> None:
        self.bank.coast()
