import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from boxview.model.arrays import different, distinct, stable_order

numbers = st.lists(st.integers(-3, 9) | st.integers(-(2**31), 2**31 - 1))


@given(numbers)
def test_the_quick_ways_equal_numpys(values):
    values = np.array(values, dtype=np.int32)
    np.testing.assert_equal(stable_order(values), np.argsort(values, kind="stable"))
    np.testing.assert_equal(distinct(values), np.unique(values, return_inverse=True))
    np.testing.assert_array_equal(different(values, values[:2]), np.unique(values), strict=True)
