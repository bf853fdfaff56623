"""Lengths of time, as people write and read them."""

import re


def parse_duration(text: str) -> float:
    import durationpy

    compact = text.replace(" ", "").lower()
    if not re.fullmatch(r"\d+(\.\d+)?|(\d{1,9}(\.\d+)?(ms|s|m|h|d))+", compact):
        raise ValueError(f'"{text}" is not a duration such as 90, "90s" or "1h30m"')
    return float(compact if compact[-1].isdigit() else durationpy.from_str(compact).total_seconds())


def format_duration(seconds: float) -> str:
    minutes, seconds = divmod(max(int(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"
