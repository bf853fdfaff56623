"""A fixed slice of scripts/endure. Each fault strikes while the workers stand at a gate, so nothing here is a race."""

import random
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent.parent / "scripts"))

from endurance import checks, faults, graph
from endurance.scenario import Scenario
from endurance.world import Violation, World


@pytest.fixture
def scenario(box):
    """A session whose first worker has committed one edit and not another, and whose second waits for it."""
    world = World(box)
    first = graph.scripted("a", 0, ["new-a.txt", "commit", "draft-a.txt", "hold", "src/a.txt"], seedPaths="draft-a.txt")
    second = graph.scripted("b", 0, ["new-b.txt"], dependsOn=["a"])
    world.use({"workers": [first, second], "seedPaths": ["notes.txt"]})
    scenario = Scenario(world, seed=0)
    scenario.launch(0)
    box.held("a0")
    assert world.within(60, world.supervisors)
    return scenario


def strike(scenario, kind):
    assert faults.strike(scenario.world, "running", [kind], random.Random(0)) == kind


def test_a_session_lands_after_its_processes_were_killed(scenario, box):
    strike(scenario, "supervisor")
    checks.supervisor_comes_back(scenario.world)
    for starts, kind in enumerate(["server", "power"], 2):
        strike(scenario, kind)
        assert scenario.world.within(60, lambda: not scenario.world.working())
        scenario.resume()
        box.held("a0", starts)
    scenario.merge(scenario.complete(), 0)
    scenario.clean(0)


def test_clean_saves_what_is_left_of_a_worker_that_lost_its_worktree_and_pane(scenario):
    strike(scenario, "worktree")
    strike(scenario, "pane")
    assert len(scenario.world.forfeited) == 1  # the edit that was not committed
    scenario.look()
    scenario.clean(0)


def test_the_checks_notice_damage(scenario, box):
    (box.worktree("a") / "draft-a.txt").unlink()
    (box.repo / "notes.txt").unlink()
    scenario.world.completed["a0"] = 0
    for check in (checks.no_edit_is_lost, checks.no_worker_ran_again, checks.checkout_is_untouched):
        with pytest.raises(Violation):
            check(scenario.world)
