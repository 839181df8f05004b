"""Arithmetic on text that a model may have written."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from stepwire.errors import Failure, suggestion
from stepwire.services.tools.declare import idempotent
from stepwire.values import brief

MAX_LENGTH = 2_000
MAX_BITS = 10_000

Number = Fraction | float


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(base, Fraction) and exponent == int(exponent) and abs(int(exponent)) * _bits(base) <= 2 * MAX_BITS:
        return base ** int(exponent)
    return math.pow(base, exponent)


def _factorial(number: Number) -> int:
    if number > 1000:
        raise OverflowError
    return math.factorial(_whole(number))


def _round(number: Number, digits: Number = Fraction(0)) -> Number:
    """Halves go away from zero, as they do in school and in shops."""
    scale = _power(Fraction(10), _whole(digits))
    sign = 1 if number >= 0 else -1
    return sign * math.floor(sign * number * scale + Fraction(1, 2)) / scale


def _whole(number: Number) -> int:
    if number != int(number):
        raise ValueError("it needs a whole number")
    return int(number)


def _bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FROM_MATH = "sqrt exp log log2 log10 sin cos tan asin acos atan degrees radians floor ceil hypot"
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in _FROM_MATH.split()},
    **{"abs": abs, "min": min, "max": max, "round": _round, "pow": _power, "factorial": _factorial, "ln": math.log},
}
_CONSTANTS = {"pi": math.pi, "e": math.e}
_SPELLINGS = str.maketrans({"×": "*", "÷": "/", "−": "-", "^": "**", "π": "pi", "\n": " ", "\xa0": " "})
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(,\d{3})+(?!,?\d)")
_GUESS = re.compile(r"(?<![=<>!])= *(-?[\d.,]*|\?) *$")
_TIMES = re.compile(r"(?<=[\d)]) +x +(?=[\d(])")
_PERCENT = re.compile(r"(\d+(?:\.\d+)?) *% *(?:(of\b)|(?=[*/)+]|- |$))")
_SEVERAL_ARGUMENTS = re.compile(r"\b(min|max|pow|hypot|log) *\(")


@idempotent
def calculator(expression: str) -> int | float:
    """Work out an arithmetic expression.

    Args:
        expression: Such as (17 + 4) * 2.5, 2^10 or sqrt(81).
    """
    if len(expression) > MAX_LENGTH:
        raise Failure("arguments", f"The expression is longer than {MAX_LENGTH:,} characters.")
    try:
        value = _evaluate(ast.parse(_as_python(expression), mode="eval").body)
        return int(value) if isinstance(value, Fraction) and value.denominator == 1 else float(value)
    except (SyntaxError, RecursionError, MemoryError):
        reason = "it is not arithmetic. Write numbers and + - * / ^ ( ), such as (17 + 4) * 2.5"
    except ZeroDivisionError:
        reason = "it divides by zero"
    except OverflowError:
        reason = "the number is too large"
    except (ValueError, TypeError) as error:
        reason = str(error).rstrip(".")
    raise Failure("arguments", f"{brief(expression)} cannot be worked out: {reason}{'' if reason[-1] == '?' else '.'}")


def _as_python(expression: str) -> str:
    # Models like to add their own guess at the result.
    text = _TIMES.sub("*", _GUESS.sub("", expression.translate(_SPELLINGS))).strip()
    if not _SEVERAL_ARGUMENTS.search(text):  # In max(1,234) the comma parts two numbers.
        text = _THOUSANDS.sub(lambda found: found[0].replace(",", ""), text)
    elif ", " in text and (found := _THOUSANDS.search(text)):
        raise ValueError(f"{found[0]} may be one number or several. Leave out its commas, or put a space after each")
    if re.search(r"[\d)%] *[+-] *[\d.]+ *% *([)+]|- |$)", text):
        raise ValueError("say what the percentage is of, as in 80 + 15% of 80")
    if re.search(r"\d%-\S", text):
        raise ValueError("%- can mean two things. Write 15% - 2 for a percentage, or 15 % -2 for a remainder")
    return _PERCENT.sub(lambda found: f"({found[1]}/100){'*' if found[2] else ''}", text)


def _evaluate(node: ast.expr) -> Number:
    """Decimals are kept as fractions, so that 0.1 + 0.2 is 0.3."""
    match node:
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            value = Fraction(repr(number)) if math.isfinite(number) else number
        case ast.Name(name) if name in _CONSTANTS:
            value = _CONSTANTS[name]
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_evaluate(left), _evaluate(right))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_evaluate(operand))
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            value = _FUNCTIONS[name](*map(_evaluate, arguments))
        case ast.Name(name) | ast.Call(ast.Name(name)):
            raise ValueError(f"'{name}' is unknown.{suggestion(name, [*_FUNCTIONS, *_CONSTANTS])}")
        case _:
            raise SyntaxError
    value = Fraction(value) if isinstance(value, int) else value
    if isinstance(value, Fraction) and _bits(value) > MAX_BITS:
        value = float(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise OverflowError
    return value
