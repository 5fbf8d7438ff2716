"""Named sets of changes to the defaults."""

from typing import Any

PROFILES: dict[str, dict[str, Any]] = {
    "default": {},
    # Fans, knocks and music too: nothing is taken for noise, and no speech is asked for.
    "all-sounds": {
        "spectrum": {"noise_margin": 0.0},
        "detection": {"speech_cue": False},
    },
    # As published in 7.2.2.4 and 7.2.3.4, with the errata's corrections.
    "thesis": {
        "spectrum": {"noise_margin": 0.0, "reverberation_margin": 0.0},
        "tdoa": {"smoothing_s": 0.001, "search_period_s": 0.016, "normalize": True},
        "localization": {"candidates": 6, "track_trust": 0.9},
        "beams": {"enabled": False},
        "detection": {"speech_cue": False, "memory_s": 3.0, "prior_scale": 1.6},
        "bank": {
            "max_filters": 16,
            "motions": [{"speed_deg_s": 0.0, "steady_s": 1.0, "share": 1.0}],
            "azimuth_drift_deg": 15.0,
            "clutter_share": 0.0,
            "candidate_doubt": 1.0,
            "std_scale": 1.0,
        },
        "lifecycle": {
            "birth_grace_s": 0.07,
            "start_confidence": 0.8,
            "activity_window_s": 1.0,
            "birth_s": 0.3,
            "survival_s": 0.1,
            "hangover_s": 0.0,
            "leap_deg": 180.0,
        },
        "single_talker": {"restart_s": 3600.0},
        "speakers": {"enabled": False},
    },
}
