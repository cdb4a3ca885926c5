"""The assertions of numpy.testing. All ranks compare their own blocks, and all raise the same error."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy


def _compare(agree: Callable[[Any, Any], Any], actual: Any, desired: Any, claim: str, note: str, strict: bool) -> None:
    package = sys.modules["tessera"]
    actual, desired = package.asarray(actual), package.asarray(desired)
    if actual.shape != desired.shape and (strict or (actual.ndim and desired.ndim)):
        finding = f"The shapes are {actual.shape} and {desired.shape}"
    elif strict and actual.dtype != desired.dtype:
        finding = f"The dtypes are {actual.dtype} and {desired.dtype}"
    else:
        is_wrong = ~agree(actual, desired)
        count = int(is_wrong.sum())
        if count == 0:
            return
        first = tuple(map(int, numpy.unravel_index(int(is_wrong.argmax()), is_wrong.shape)))
        values = " and ".join(str(each[first]) for each in package.broadcast_arrays(actual, desired))
        finding = f"Mismatched elements: {count} / {is_wrong.size}. The first is at {first}: {values}"
    raise AssertionError(f"\nArrays are not {claim}\n{note}\n{finding}\n ACTUAL: {actual!r}\n DESIRED: {desired!r}")


def _are_both_nan(a: Any, b: Any) -> Any:
    return (a != a) & (b != b)


def assert_allclose(
    actual: Any,
    desired: Any,
    rtol: float = 1e-7,
    atol: float = 0,
    equal_nan: bool = True,
    err_msg: str = "",
    verbose: bool = True,
    *,
    strict: bool = False,
) -> None:
    """Assert that no element differs from the desired one by more than atol + rtol * abs(desired)."""
    isclose = sys.modules["tessera"].isclose
    claim = f"equal to tolerance rtol={rtol:g}, atol={atol:g}"
    _compare(lambda a, b: isclose(a, b, rtol, atol, equal_nan), actual, desired, claim, err_msg, strict)


def assert_array_equal(
    actual: Any, desired: Any, err_msg: str = "", verbose: bool = True, *, strict: bool = False
) -> None:
    """Assert that all elements are equal, or are NaN on both sides."""
    _compare(lambda a, b: (a == b) | _are_both_nan(a, b), actual, desired, "equal", err_msg, strict)


def assert_array_less(x: Any, y: Any, err_msg: str = "", verbose: bool = True, *, strict: bool = False) -> None:
    """Assert that each element of `x` is less than that of `y`, or that both are NaN."""
    _compare(lambda a, b: (a < b) | _are_both_nan(a, b), x, y, "strictly ordered", err_msg, strict)


def assert_array_almost_equal(
    actual: Any, desired: Any, decimal: int = 6, err_msg: str = "", verbose: bool = True
) -> None:
    """Assert that all elements differ by less than 1.5 * 10**-decimal."""

    def agree(a: Any, b: Any) -> Any:
        return (abs(a * 1.0 - b) < 1.5 * 10.0**-decimal) | (a == b) | _are_both_nan(a, b)

    _compare(agree, actual, desired, f"almost equal to {decimal} decimals", err_msg, strict=False)


def assert_almost_equal(actual: Any, desired: Any, decimal: int = 7, err_msg: str = "", verbose: bool = True) -> None:
    """As assert_array_almost_equal(), with one more decimal by default."""
    assert_array_almost_equal(actual, desired, decimal, err_msg)


def assert_equal(actual: Any, desired: Any, err_msg: str = "", verbose: bool = True, *, strict: bool = False) -> None:
    """As assert_array_equal(), and for other objects, and for what dicts, lists and tuples hold."""
    array_type = sys.modules["tessera._core"].operand
    if isinstance(actual, array_type) or isinstance(desired, array_type):
        assert_array_equal(actual, desired, err_msg, strict=strict)
    elif isinstance(actual, dict) and isinstance(desired, dict):
        numpy.testing.assert_equal(set(actual), set(desired), err_msg)
        assert_equal([actual[key] for key in desired], list(desired.values()), err_msg, strict=strict)
    elif isinstance(actual, (list, tuple)) and isinstance(desired, (list, tuple)):
        numpy.testing.assert_equal(len(actual), len(desired), err_msg)
        for pair in zip(actual, desired, strict=True):
            assert_equal(*pair, err_msg, strict=strict)
    else:
        numpy.testing.assert_equal(actual, desired, err_msg, strict=strict)
