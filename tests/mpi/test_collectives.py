import json

from commands import python

SCRIPT = """
import json, os, time
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
import numpy as np
from mpi_utils.normalizer import Normalizer
from mpi_utils.world import World

world, naps, sleep = World(), [], time.sleep
time.sleep = lambda seconds: (naps.append(seconds), sleep(seconds))
if world.is_root:
    sleep(0.2)
normalizer = Normalizer({"x": 1})
normalizer.merge(world, [{"x": np.array([[], [1.0], [2.0, 6.0]][world.rank])[:, None]}])
report = {"moments": np.ravel(normalizer.moments("x")).tolist(), "slept": bool(naps), "threads": world.threads}
reports = world.gather_all(report)
if world.is_root:
    print(json.dumps(reports))
"""


def test_crowded_ranks_sleep_and_pool_unequal_shares_exactly(mpi):
    reports = json.loads(python("-c", SCRIPT, ranks=3, mpi=mpi, timeout=60).stdout)
    assert [report["moments"] for report in reports] == [[3, (14 / 3) ** 0.5]] * 3
    assert [report["slept"] for report in reports[1:]] == [True, True]
    assert [report["threads"] for report in reports] == [1, 1, 1]
