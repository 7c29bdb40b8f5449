"""Dropout's mask from Philox-4x32-10 (Salmon et al., 2011), in any arithmetic.

The compiler and Inductor may each compute one mask, for forward and for backward.
They agree because both follow this file.
"""

from __future__ import annotations

from typing import Protocol, TypeVar

Word = TypeVar("Word")

_ROUNDS = 10
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_RANGE = 2**32


class Arithmetic(Protocol[Word]):
    """That of unsigned 32-bit words. An `int` is a constant."""

    def apply(self, op: str, first: Word, second: Word | int) -> Word:
        """`op` is add, and, xor, shift (to the right), equal or at_least."""

    def multiply(self, word: Word, factor: int) -> tuple[Word, Word]:
        """Returns the low and the high half of the product."""

    def select(self, condition: Word, first: Word, second: Word) -> Word: ...


def philox(words: Arithmetic[Word], counter: list[Word], key: list[Word]) -> list[Word]:
    def xor(first: Word, second: Word, third: Word) -> Word:
        return words.apply("xor", words.apply("xor", first, second), third)

    for number in range(_ROUNDS):
        low0, high0 = words.multiply(counter[0], _MULTIPLIERS[0])
        low1, high1 = words.multiply(counter[2], _MULTIPLIERS[1])
        own = [
            words.apply("add", word, number * step % _RANGE) if number else word
            for word, step in zip(key, _KEY_STEPS, strict=True)
        ]
        counter = [
            xor(high1, counter[1], own[0]),
            low1,
            xor(high0, counter[3], own[1]),
            low0,
        ]
    return counter


def draw(
    words: Arithmetic[Word],
    key: list[Word],
    row: list[Word],
    column: list[Word],
    p: float,
) -> Word:
    """Returns whether an element is kept. Each list is a low and a high word.

    Four adjacent elements of a row share a counter.
    """
    quad = words.apply("shift", column[0], 2)
    numbers = philox(words, [quad, column[1], *row], key)
    lane, chosen = words.apply("and", column[0], 3), numbers[0]
    for index in range(1, 4):
        chosen = words.select(words.apply("equal", lane, index), numbers[index], chosen)
    return words.apply("at_least", chosen, min(round(p * _RANGE), _RANGE - 1))
