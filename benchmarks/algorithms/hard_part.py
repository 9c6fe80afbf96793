"""Two chains for the hard part of the final exponentiation, f^(λ₀ + λ₁q + λ₂q² + q³).

λ₂ = 6t² + 1, λ₁ = 1 - 12t - 18t² - 36t³ and λ₀ = -2 - 18t - 30t² - 36t³.
"""

from collections.abc import Callable
from functools import reduce

from benchmarks.algorithms.multiplication import triple_naf
from sm9.fields.prime import Element, T
from sm9.pairing.target import Target

Power = Callable[[Target, Element, int], Element]


def xie_chain(target: Target, f: Element) -> Element:
    """Use the powers 6t, t and 6t + 3, as Xie et al. do (equations 4 to 7).

    With d = 12t + 18t² + 36t³ = 2·6t + 6t²·(6t + 3), λ₁ = 1 - d and λ₀ = -(d + 2λ₂ + 6t).
    """
    multiply, square, invert = target.add, target.double, target.negate
    f_6t = triple_naf(target, f, 6 * T)
    f_6tt = triple_naf(target, f_6t, T)
    f_d = multiply(square(f_6t), triple_naf(target, f_6tt, 6 * T + 3))
    second, first = multiply(f_6tt, f), multiply(f, invert(f_d))
    zeroth = invert(multiply(multiply(f_d, square(second)), f_6t))
    images = (target.frobenius(x, power) for power, x in enumerate((first, second, f), 1))
    return reduce(multiply, images, zeroth)


def scott_chain(target: Target, f: Element, power: Power = triple_naf) -> Element:
    """Use three powers of t and the addition chain of Scott et al.: Xie's baseline, GAPS's choice.

    The result is y₀·y₁²·y₂⁶·y₃¹²·y₄¹⁸·y₅³⁰·y₆³⁶.
    """
    multiply, square, invert, image = target.add, target.double, target.negate, target.frobenius
    f1 = power(target, f, T)
    f2 = power(target, f1, T)
    f3 = power(target, f2, T)
    y0 = multiply(multiply(image(f, 1), image(f, 2)), image(f, 3))
    y1, y2, y3, y5 = invert(f), image(f2, 2), invert(image(f1, 1)), invert(f2)
    y4, y6 = invert(multiply(f1, image(f2, 1))), invert(multiply(f3, image(f3, 1)))
    a = multiply(multiply(square(y6), y4), y5)
    b = multiply(multiply(y3, y5), a)
    b = square(multiply(square(b), multiply(a, y2)))
    return multiply(square(multiply(b, y1)), multiply(b, y0))
