"""The browser view: plain ES modules, with no build step and nothing from a CDN.

`state/` keeps what the server says, `plots/` draw it, and `panels/` hold the words and controls.
"""

from pathlib import Path

STATIC = Path(__file__).with_name("static")
