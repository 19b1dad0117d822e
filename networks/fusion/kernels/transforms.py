"""The transforms of Winograd's F(4, 3) along one axis. Each takes and gives a tuple of vectors."""

from typing import Any

from networks.fusion.kernels.vectors import inlined

# The points are 0, A, -A, B, -B and infinity. These round far less than the usual 1 and 2.
_A, _B = 5 / 8, 3 / 2
_AA, _BB = _A * _A, _B * _B
_AT_ZERO, _AT_A, _AT_B = 1 / (_AA * _BB), 1 / (2 * _AA * (_AA - _BB)), 1 / (2 * _BB * (_BB - _AA))


@inlined
def patch_to_points(patch: Any) -> Any:
    d0, d1, d2, d3, d4, d5 = patch
    even_a, odd_a, even_b, odd_b = d4 - _BB * d2, d3 - _BB * d1, d4 - _AA * d2, d3 - _AA * d1
    first, last = _AA * _BB * d0 + (d4 - (_AA + _BB) * d2), _AA * _BB * d1 + (d5 - (_AA + _BB) * d3)
    return first, even_a + _A * odd_a, even_a - _A * odd_a, even_b + _B * odd_b, even_b - _B * odd_b, last


@inlined
def filter_to_points(taps: Any) -> Any:
    g0, g1, g2 = taps
    even_a, even_b = _AT_A * (g0 + _AA * g2), _AT_B * (g0 + _BB * g2)
    odd_a, odd_b = _AT_A * _A * g1, _AT_B * _B * g1
    return _AT_ZERO * g0, even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, g2


@inlined
def points_to_filter(points: Any) -> Any:
    """The transpose of `filter_to_points`."""
    u0, u1, u2, u3, u4, u5 = points
    even_a, even_b = _AT_A * (u1 + u2), _AT_B * (u3 + u4)
    middle = _AT_A * _A * (u1 - u2) + _AT_B * _B * (u3 - u4)
    return _AT_ZERO * u0 + even_a + even_b, middle, _AA * even_a + (_BB * even_b + u5)


@inlined
def points_to_tile(points: Any) -> Any:
    m0, m1, m2, m3, m4, m5 = points
    even_a, odd_a, even_b, odd_b = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    last = _AA * _A * odd_a + (_BB * _B * odd_b + m5)
    return m0 + even_a + even_b, _A * odd_a + _B * odd_b, _AA * even_a + _BB * even_b, last


@inlined
def tile_to_points(tile: Any) -> Any:
    """The transpose of `points_to_tile`."""
    y0, y1, y2, y3 = tile
    even_a, odd_a, even_b, odd_b = y0 + _AA * y2, y1 + _AA * y3, y0 + _BB * y2, y1 + _BB * y3
    return y0, even_a + _A * odd_a, even_a - _A * odd_a, even_b + _B * odd_b, even_b - _B * odd_b, y3
