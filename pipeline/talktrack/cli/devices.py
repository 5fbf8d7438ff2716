"""`talktrack devices`: the audio inputs, and the presets that fit each."""

_VIRTUAL_CHANNELS = 32
"""ALSA's plug-ins and the sound servers claim at least this many, whatever lies behind them."""


def devices() -> None:
    """List the audio inputs, and the presets that fit each."""
    from talktrack.arrays.hardware import HARDWARE
    from talktrack.audio.devices import list_inputs

    inputs = list_inputs()
    if not inputs:
        print("There is no audio input. Plug one in, or close the program that records from it.")
    for device in inputs:
        presets = [
            name for name, it in HARDWARE.items() if it.array.device_channels == device.channels
        ]
        if device.channels >= _VIRTUAL_CHANNELS:
            fits = "any preset, if the device behind it has that preset's channels"
        elif device.channels == 1:
            fits = "no array: one channel hears no direction"
        else:
            fits = ", ".join(presets) or f"no preset: describe its {device.channels} microphones"
        print(f"{device.number:>3}  {device.name}")
        print(f"     {device.host_api}, {device.channels} channels, {device.sample_rate} Hz")
        print(f"     fits {fits}")
    if inputs:
        print("\nUse one with: talktrack serve --device NUMBER_OR_NAME --array PRESET")
