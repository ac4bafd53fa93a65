"""Axes from which a reader can take values."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from sgsim.plot import style


@pytest.mark.parametrize("span", [3, 3.8, 4.8])
def test_a_short_log_axis_has_a_number_near_its_minimum(span):
    ax = Figure().add_subplot()
    for least in np.geomspace(0.1, 1, 30):
        style.log_axis(ax, least, span * least)
        low, high = ax.get_ylim()
        ticks = [tick for tick in ax.get_yticks() if low <= tick <= high]
        assert 3 <= len(ticks) <= 8
        assert ticks[0] < 1.5 * least
