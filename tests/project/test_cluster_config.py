import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from linehound.actors.cluster import LOOPBACK_ONLY, QUIET

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "cluster.yaml").read_text()
CONFIG = yaml.safe_load(TEXT)
NODE_TYPES = CONFIG["available_node_types"]
# In a process of its own, since Ray reads its variables as it is imported.
MERGED_BY_RAY = """
import json, sys
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.autoscaler.v2.instance_manager.config import AutoscalingConfig

config = json.load(sys.stdin)
validate_config(prepare_config(config))
merged = AutoscalingConfig(config, skip_content_hash=True)
commands = {name: merged.get_worker_setup_commands(name) for name in config["available_node_types"]}
json.dump(commands | {config["head_node_type"]: merged.get_head_setup_commands()}, sys.stdout)
"""


def test_fits_rays_schema_and_gives_every_node_the_common_setup():
    printed = subprocess.check_output(
        [sys.executable, "-c", MERGED_BY_RAY],
        input=json.dumps(CONFIG),
        env=os.environ | QUIET | LOOPBACK_ONLY,
        text=True,
    )
    commands, common = json.loads(printed), CONFIG["setup_commands"]
    assert [own[: len(common)] for own in commands.values()] == [common] * len(NODE_TYPES)
    assert "'.[vllm]'" in commands["models"][-1]
    assert CONFIG["head_node_type"] in NODE_TYPES
    assert sum(node.get("max_workers", 0) for node in NODE_TYPES.values()) == CONFIG["max_workers"]


def test_the_cluster_and_the_manual_name_the_version_of_vllm_that_the_extra_installs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (pin,) = project["optional-dependencies"]["vllm"]
    for text in (TEXT, (ROOT / "docs/models.md").read_text()):
        assert set(re.findall(r"vLLM\s(\d+\.\d+\.\d+)", text)) == {pin.removeprefix("vllm==")}


def test_nothing_is_open_to_the_world():
    assert "0.0.0.0" not in TEXT and "::/0" not in TEXT
    assert CONFIG["provider"]["use_internal_ips"] is True
    assert CONFIG["auth_mode"] == "token"


@pytest.mark.parametrize("name", NODE_TYPES)
def test_no_node_gets_a_public_address_or_rays_own_security_group(name):
    (interface,) = NODE_TYPES[name]["node_config"]["NetworkInterfaces"]
    assert interface["AssociatePublicIpAddress"] is False
    assert interface["Groups"] and interface["SubnetId"]


@pytest.mark.parametrize("role", ["head", "worker"])
def test_ray_starts_quiet_and_able_to_join_other_nodes(tmp_path, role):
    stand_in = tmp_path / "venv/bin/ray"
    stand_in.parent.mkdir(parents=True)
    stand_in.write_text("#!/bin/sh\nenv\n")
    stand_in.chmod(0o755)
    (write,) = [line for line in CONFIG["setup_commands"] if line.endswith("> ~/linehound.env")]
    (start,) = [line for line in CONFIG[f"{role}_start_ray_commands"] if "ray start" in line]
    printed = subprocess.check_output(
        ["bash", "-c", f"ulimit() {{ :; }}; {write} && {start}"],
        env={"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"},
        stdin=subprocess.DEVNULL,
        text=True,
    )
    assert {line for line in printed.splitlines() if line.startswith("RAY_")} == {
        "RAY_AUTH_MODE=token",
        "RAY_USAGE_STATS_ENABLED=0",
        "RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV=0",
    }
