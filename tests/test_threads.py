import threading
import weakref

import numpy as np
import pytest

from graphssl.runtime import threads


@pytest.mark.skipif(threads.CORES < 2, reason="needs a helper thread")
def test_finished_work_is_freed_while_the_pool_is_busy():
    release, values = threading.Event(), np.zeros(4)
    busy = [threads._state.pool.submit(release.wait) for _ in range(threads.CORES - 1)]
    try:
        assert threads.run_tasks(values.__getitem__, range(4)) == [0] * 4
        watched = weakref.ref(values)
        del values
        assert watched() is None
    finally:
        release.set()
    assert all(future.result() for future in busy)
