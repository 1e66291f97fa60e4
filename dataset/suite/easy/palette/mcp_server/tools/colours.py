"""Colours on a screen. A colour is a list of red, green and blue, each from 0 to 255."""

import re

HEX_COLOUR = re.compile(r"#[0-9a-fA-F]{6}")


def check_colour(colour: list[int]) -> None:
    if len(colour) != 3 or not all(0 <= channel <= 255 for channel in colour):
        raise ValueError("A colour is three numbers from 0 to 255.")


def hex_to_rgb(code: str) -> list[int]:
    """Turn a code such as "#ff8000" into [255, 128, 0]. Raise ValueError unless HEX_COLOUR.fullmatch accepts it."""
    if not HEX_COLOUR.fullmatch(code):
        raise ValueError("This is not a colour code.")
    return list(bytes.fromhex(code[1:]))


def rgb_to_hex(colour: list[int]) -> str:
    """Let check_colour raise for a bad colour. Turn a colour such as [255, 128, 0] into "#ff8000", in lower case."""
    check_colour(colour)
    return "#" + bytes(colour).hex()


def invert_colour(colour: list[int]) -> list[int]:
    """Let check_colour raise for a bad colour. Return the colour with each channel replaced by 255 minus that channel."""
    check_colour(colour)
    return [255 - channel for channel in colour]


def mix_colours(first: list[int], second: list[int]) -> list[int]:
    """Let check_colour raise if either colour is bad. Return the mean of the two for each channel, rounded down."""
    check_colour(first)
    check_colour(second)
    return [(first[channel] + second[channel]) // 2 for channel in range(3)]


def colour_brightness(colour: list[int]) -> int:
    """Let check_colour raise for a bad colour. Return (299 * red + 587 * green + 114 * blue) // 1000."""
    check_colour(colour)
    red, green, blue = colour
    return (299 * red + 587 * green + 114 * blue) // 1000


def pick_text_colour(brightness: int) -> str:
    """Return "black" for a background whose brightness is 128 or more, else "white".

    Raise ValueError if brightness is not from 0 to 255.
    """
    if not 0 <= brightness <= 255:
        raise ValueError("The brightness is out of range.")
    return "black" if brightness >= 128 else "white"
