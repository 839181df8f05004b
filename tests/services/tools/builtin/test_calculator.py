import pytest


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("0.1 + 0.2", 0.3),
        ("2^10 − 4 × 6", 1000),
        ("1,250,000 / 5 =", 250_000),
        ("9021 ÷ 3 = 300.33", 3007),
        ("48 x (100 + 12)", 5376),
        ("max(1,234)", 234),
        ("15% of 80", 12),
        ("80 * 15%", 12),
        ("17 % 5", 2),
        ("round(2.675, 2) + round(-0.5)", 1.68),
        ("sqrt(81) + factorial(3)", 15),
        ("2 ** 70 + 1", 2**70 + 1),
        ("200 * 15% + 10", 40),
        ("200 * 15% - 10 % -3", 32),
        ("round(1,250 * 3) + sqrt(10,000)", 3850),
        ("1.0001 ^ 10000", pytest.approx(2.71814593)),
    ],
)
def test_the_calculator(shed, expression, result):
    assert shed.value("calculator", expression=expression) == result


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("9 ** 9 ** 9", "too large"),
        ("factorial(10 ^ 9)", "too large"),
        ("1e308 * 1.5 * pi", "too large"),
        ("1 / 0", "divides by zero"),
        ("sqr(4)", "Did you mean 'sqrt'?"),
        ("(-8) ^ 0.5", "cannot be worked out"),
        ("80 + 15%", "what the percentage is of"),
        ("80 - 15% + 5", "what the percentage is of"),
        ("200*15%-10", "two things"),
        ("max(1,200, 950)", "one number or several"),
        ("2 * x = 8", "'x' is unknown"),
        ("2 >= 8", "not arithmetic"),
        ("1,5 + 2", "not arithmetic"),
        ("'a' * 3", "not arithmetic"),
        ("pi.real", "not arithmetic"),
        ("(" * 900 + "1" + ")" * 900, "not arithmetic"),
        ("1+" * 5000, "longer than"),
    ],
    ids=lambda text: text[:20],
)
def test_the_calculator_refuses(shed, expression, said):
    error = shed.error("calculator", expression=expression)
    assert error["kind"] == "arguments" and said in error["message"]
