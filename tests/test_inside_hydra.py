"""`dqn_cli.train` in a process that uses Hydra itself."""

from pathlib import Path

import hydra
from helpers import TINY
from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import JobRuntime
from omegaconf import OmegaConf

import dqn_cli


def test_the_users_hydra_is_left_as_it_was():
    Path("app.yaml").write_text("size: ${fit:3}")
    OmegaConf.register_new_resolver("fit", lambda n: 2 * n, replace=True)
    try:
        with hydra.initialize_config_dir(str(Path.cwd()), job_name="app", version_base="1.2"):
            theirs = GlobalHydra.instance().hydra
            plan = dqn_cli.train(*TINY.split(), "dry_run=true")
            assert plan["config"]["schedule"]["warmup_steps"] == 40
            assert GlobalHydra.instance().hydra is theirs
            assert (JobRuntime().get("name"), str(hydra.version.getbase())) == ("app", "1.2")
            assert hydra.compose("app").size == 6
    finally:
        OmegaConf.clear_resolver("fit")
