"""`talktrack settings`: every setting, as a file to edit."""

from talktrack.cli.options import ConfigOption, ProfileOption, SetOption, load_settings
from talktrack.output.atomic import text_output


def settings(
    config: ConfigOption = None, profile: ProfileOption = None, changes: SetOption = None
) -> None:
    """Print every setting and its meaning, as a file for --config."""
    from talktrack.settings.listing import toml_lines

    chosen = load_settings(config, changes, profile)
    with text_output(None) as stdout:
        stdout.write("\n".join(toml_lines(chosen, chosen.differences())))
