"""A command that takes each option once."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

from talktrack.errors import InputError


class Command(TyperCommand):
    """Refuses an option that is given twice, where typer would silently take the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            takes_one = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if takes_one and count > 1:
                raise InputError(f"{option.opts[0]} is given {count} times: give it once")
        return super().parse_args(ctx, args)
