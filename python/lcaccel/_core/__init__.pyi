# A stub for each file in cpp/bindings.
from lcaccel._core.fitting import *  # noqa: F403
from lcaccel._core.input import *  # noqa: F403
from lcaccel._core.search import *  # noqa: F403
from lcaccel._core.signal import *  # noqa: F403
from lcaccel._core.trails import *  # noqa: F403

MAX_POINTS: int

def cpu_runs_avx2_avx512() -> tuple[bool, bool]: ...
