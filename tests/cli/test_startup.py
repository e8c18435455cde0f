import subprocess
import sys

SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
from hetmix._cli.startup import tune_interpreter

tune_interpreter()
import sklearn.base
from scipy import stats

print("scipy.stats.distributions" in sys.modules)
with ThreadPoolExecutor(4) as pool:
    print(*pool.map(lambda x: stats.uniform.cdf(x / 4), range(4)))
from scipy.stats import rankdata
print(*rankdata([7, 5]))
"""


def test_a_command_imports_scipy_stats_only_on_use_and_from_any_thread():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert run.stdout.splitlines() == ["False", "0.0 0.25 0.5 0.75", "2.0 1.0"]
