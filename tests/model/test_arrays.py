import msgspec
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from boxview.model.arrays import pack_array, stable_order, unique, unique_inverse

numbers = st.lists(st.integers(-3, 9) | st.integers(-(2**31), 2**31 - 1))


@given(numbers)
def test_the_quick_ways_equal_numpys(values):
    values = np.array(values, dtype=np.int32)
    np.testing.assert_equal(stable_order(values), np.argsort(values, kind="stable"))
    np.testing.assert_equal(unique_inverse(values), np.unique(values, return_inverse=True))
    np.testing.assert_array_equal(unique(values, values[:2]), np.unique(values), strict=True)


def test_a_large_array_is_packed_as_a_small_one_is():
    array = np.arange(1 << 19, dtype=np.float64).reshape(-1, 4)[:, ::2]
    usual = msgspec.msgpack.encode((array.dtype.str, array.shape, array.tobytes()))
    packed = msgspec.msgpack.encode(array, enc_hook=pack_array)
    assert packed == msgspec.msgpack.encode(msgspec.msgpack.Ext(0, usual))
