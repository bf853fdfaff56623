"""A fixed slice of scripts/endure --nights. Each trouble comes while the agent is kept waiting, so none is a race."""

import contextlib
import random
import sys
from pathlib import Path

import pytest
import rig

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))

from endurance.nights import checks, troubles, user
from endurance.nights.crew import Crew
from endurance.nights.night import Night
from endurance.world import Violation, World

pytestmark = pytest.mark.skipif(not rig.INSTALLED.is_dir(), reason="use scripts/test --harnesses")


@contextlib.contextmanager
def halfway_through_a_turn(box, mode):
    crew = Crew(World(box), [mode])
    with contextlib.closing(crew.model):
        night, agents = Night(crew, seed=1), list(crew.agents.values())
        night.begin(agents)
        night.halfway(agents)
        yield night, crew, agents


def test_a_night_with_a_limit_a_power_cut_a_typed_turn_and_sleep(box):
    with halfway_through_a_turn(box, "interactive") as (night, crew, agents):
        troubles.begin_limit(crew, troubles.HOURS)
        troubles.sit_out_limit(crew, agents, random.Random(1), kills=["power"])
        night.halfway(agents)
        night.complete(agents)
        night.begin(agents, by_typing=True)
        night.halfway(agents)
        troubles.sleep(crew, 1)
        night.complete(agents)
        night.land()
    assert set(+crew.injected) >= {"limit, lifted by retry", "kill, power", "turn, typed", "sleep"}


def test_the_checks_can_fail(box):
    with halfway_through_a_turn(box, "headless") as (night, crew, [agent]):
        crew.model.limit(troubles.HOURS)
        with pytest.raises(Violation, match="started before the reset"):
            checks.nothing_starts_in_a_limit(crew, known=0)
        crew.limits = 1
        troubles.sit_out_limit(crew, [agent], random.Random(1))
        box.run("note", "told", "limit")
        with pytest.raises(Violation, match="not told once"):
            checks.each_limit_was_told_once(crew)

        night.complete([agent])
        (box.signals / "verified-a").unlink()
        with pytest.raises(Violation, match="completed without verify"):
            user.look(crew)
        with pytest.raises(Violation, match="merge landed what verify never passed"):
            checks.merge_lands_only_whole_turns(crew)
        user.add_feature(crew, agent)  # which is never sent
        with pytest.raises(Violation, match="completed without what was asked"):
            user.look(crew)
