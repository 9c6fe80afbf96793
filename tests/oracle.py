"""SM9's mathematics straight from the definitions, on Python integers: the plain twin of it all."""

T = 0x600000000058F98A
Q = 36 * T**4 + 36 * T**3 + 24 * T**2 + 6 * T + 1
N = 36 * T**4 + 36 * T**3 + 18 * T**2 + 6 * T + 1
WIRE_ORDER = [11, 5, 8, 2, 10, 4, 7, 1, 9, 3, 6, 0]


class Poly:
    """An element of Fp[x]/(x^n + 2): Fp for n = 1, Fq2 for n = 2, and Fq12 for n = 12."""

    def __init__(self, coefficients, p=Q):
        self.c, self.p = [int(c) % p for c in coefficients], p

    def like(self, value):
        return value if isinstance(value, Poly) else Poly([value] + [0] * (len(self.c) - 1), self.p)

    def __add__(self, other):
        return Poly([a + b for a, b in zip(self.c, self.like(other).c)], self.p)

    def __sub__(self, other):
        return self + self.like(other) * -1

    def __mul__(self, other):
        n = len(self.c)
        wide = [0] * (2 * n)
        for j, b in enumerate(self.like(other).c):
            for i, a in enumerate(self.c if b else ()):
                wide[i + j] += a * b
        return Poly([wide[i] - 2 * wide[i + n] for i in range(n)], self.p)

    def __pow__(self, exponent):
        result = self.like(1)
        for bit in bin(exponent)[2:]:
            result = result * result * self if bit == "1" else result * result
        return result

    def __truediv__(self, other):
        # Solve other·x = self by Gaussian elimination.
        n, p = len(self.c), self.p
        columns = [(other * Poly([i == j for i in range(n)], p)).c for j in range(n)]
        rows = [list(row) for row in zip(*columns, self.c)]
        for i in range(n):
            rows[i:] = sorted(rows[i:], key=lambda row, i=i: row[i] == 0)
            scale = pow(rows[i][i], -1, p)
            pivot = [value * scale % p for value in rows[i]]
            rows = [[(a - row[i] * b) % p for a, b in zip(row, pivot)] for row in rows]
            rows[i] = pivot
        return Poly([row[n] for row in rows], p)

    def __eq__(self, other):
        return self.c == self.like(other).c

    def __repr__(self):
        return f"Poly({self.c})"


def slope(a, b, curve_a=0):
    if a == b:
        return (a[0] * a[0] * 3 + curve_a) / (a[1] * 2)
    return (b[1] - a[1]) / (b[0] - a[0])


def add(a, b, curve_a=0):
    """Add affine points, with None for infinity."""
    if a is None or b is None:
        return a or b
    if a[0] == b[0] and a[1] + b[1] == 0:
        return None
    m = slope(a, b, curve_a)
    x = m * m - a[0] - b[0]
    return x, m * (a[0] - x) - a[1]


def multiply(point, k, curve_a=0):
    total = None
    for bit in bin(k)[2:]:
        total = add(total, total, curve_a)
        if bit == "1":
            total = add(total, point, curve_a)
    return total


def _numbers(data):
    return [int.from_bytes(data[i : i + 32], "big") for i in range(0, len(data), 32)]


def read(space, data):
    """Decode the bytes that engines use, for a curve or GT."""
    numbers = _numbers(data)
    if space.name == "GT":
        return Poly([numbers[WIRE_ORDER.index(power)] for power in range(12)])
    half, p = len(numbers) // 2, int(space.p)
    return (Poly(numbers[:half][::-1], p), Poly(numbers[half:][::-1], p)) if any(data) else None


def write(space, element):
    if element is None:
        return bytes(space.size)
    if space.name == "GT":
        numbers = [element.c[power] for power in WIRE_ORDER]
    else:
        numbers = element[0].c[::-1] + element[1].c[::-1]
    return b"".join(number.to_bytes(32, "big") for number in numbers)


def combine(space, left, right):
    a, b = read(space, left), read(space, right)
    return write(space, a * b if space.name == "GT" else add(a, b, space.a))


def repeat(space, data, k):
    element, k = read(space, data), int(k)
    return write(space, element**k if space.name == "GT" else multiply(element, k, space.a))


def pairing(p, q):
    """The R-ate pairing as the standard states it, with the twist's point mapped into Fq12."""

    def embed(element, power):
        c = [0] * 12
        c[0], c[6] = [*element.c, 0][:2]
        return Poly(c) / Poly([i == power for i in range(12)])

    x, y = embed(p[0], 0), embed(p[1], 0)
    q = total = embed(q[0], 2), embed(q[1], 3)

    def step(f, a, b):
        return f * (slope(a, b) * (x - a[0]) - y + a[1]), add(a, b)

    f = x.like(1)
    for bit in bin(6 * T + 2)[3:]:
        f, total = step(f * f, total, total)
        if bit == "1":
            f, total = step(f, total, q)
    q1 = q[0] ** Q, q[1] ** Q
    f, total = step(f, total, q1)
    f, _ = step(f, total, (q1[0] ** Q, q1[1] ** Q * -1))
    return f ** ((Q**12 - 1) // N)
