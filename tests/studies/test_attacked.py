"""What the studies of worst cases share."""

from jax.extend.backend import get_backend

from icl_dro.baselines import ridge
from icl_dro.configs.studies import attack
from icl_dro.core import devices
from icl_dro.evaluation.tuning import at_settings
from icl_dro.studies.attacked import Attacked
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Study


def test_the_compiled_attack_on_a_finished_method_is_let_go(tmp_path):
    """A dozen of them use up a process's memory maps, and the compiler then aborts."""
    config = attack.get_config()
    config.study.effort = {"proposals": 4, "restarts": 1, "steps": 0, "search": 0}
    attacked = Attacked(Bench(Study.of(config), {}, tmp_path, tmp_path))

    def measure():
        attacked.errors(at_settings(ridge, ridge.defaults()), (0.1, 0.0), 2)
        return {"programs": len(get_backend().live_executables())}

    devices.free_programs()
    before = len(get_backend().live_executables())
    during = attacked.remembered("ridge", measure)["programs"]
    assert len(get_backend().live_executables()) <= before < during
