"""One session of several rounds. In each, some agents take a turn, and trouble meets them on the way."""

import random

from ..checks import nothing_is_left
from . import checks, troubles, user
from .crew import Crew
from .model import QUESTION

TIMEOUT = 30
SHORT_LIMIT = 18


def random_crew(world, seed):
    rng = random.Random(f"{seed}/crew")
    modes = rng.choices(["interactive", "headless"], [2, 1], k=rng.choice([1, 1, 2]))
    # Only some nights have one, since it takes real time to sleep past it.
    return Crew(world, modes, TIMEOUT if rng.random() < 0.3 else None)


class Night:
    def __init__(self, crew, seed):
        self.crew, self.rng = crew, random.Random(f"{seed}/night")
        self.verifying = []  # the agents that are kept in verify for their next turn

    def play(self):
        crew, rng, everyone = self.crew, self.rng, list(self.crew.agents.values())
        rounds = rng.randint(2, 4)
        for number in range(rounds):
            owed = [agent for agent in everyone if agent in self.verifying or agent.name in crew.model.blocked]
            agents = (owed or rng.sample(everyone, rng.randint(1, len(everyone)))) if number else everyone
            if is_limited := rng.random() < 0.2:
                troubles.begin_limit(crew, self._limit_length())
            self.begin(agents, by_typing=rng.random() < 0.5)
            if is_limited:
                self._sit_out_limit(agents)
            elif number and rng.random() < 0.25:
                crew.inject("a kill as a turn begins")
                troubles.kill(crew, rng)
            self.halfway(agents)
            if (talkers := [agent for agent in agents if agent.mode == "interactive"]) and rng.random() < 0.4:
                user.send_as_it_ends(crew, rng.choice(talkers), rng.uniform(0.2, 0.7))
                self.halfway(agents)
            for _ in range(rng.choice([0, 1, 1, 2])):
                self._trouble(agents)
                self.halfway(agents)
            endings = [self.complete, self._complete_through_trouble]
            if number < rounds - 1:
                endings += [self.block, self.stay_in_verify]
            rng.choice(endings)(agents)
        self.land()

    def begin(self, agents, by_typing=False):
        crew = self.crew
        if not agents[0].features:
            crew.tell(f"{ {agent.name: agent.mode for agent in agents} }, timeout {crew.timeout}")
            for agent in agents:
                user.add_feature(crew, agent)
            crew.write_plan()
            user.execute(crew)
        else:
            for agent in agents:
                crew.injected["a turn during verify"] += agent in self.verifying
                user.follow_up(crew, agent, by_typing)
        self.verifying = []

    def halfway(self, agents):
        """Each has written one of its two files, and the model keeps it waiting."""
        crew = self.crew

        def are_halfway(entries):
            return all(
                crew.is_halfway(a) and crew.has_saved(a) and entries[a.name]["state"] == "running" for a in agents
            )

        user.wait_for(crew, "the middle of the turn", are_halfway)
        checks.merge_lands_only_whole_turns(crew)
        if not crew.timeout:  # or it may just have timed out
            checks.clean_refuses(crew, self.rng.choice(agents))

    def _limit_length(self):
        return self.rng.choice([troubles.HOURS, self.crew.timeout + 2 if self.crew.timeout else SHORT_LIMIT])

    def _sit_out_limit(self, agents):
        kills = self.rng.sample(["supervisor", "server", "power"], self.rng.randint(0, 2))
        troubles.sit_out_limit(self.crew, agents, self.rng, kills, outsider=self.rng.random() < 0.3)

    def _trouble(self, agents, kinds=("limit", "kill", "sleep")):
        crew = self.crew
        kind = self.rng.choice([*kinds, *(["sleep"] if crew.timeout else [])])
        if kind == "limit":
            troubles.begin_limit(crew, self._limit_length())
            self._sit_out_limit(agents)
        elif kind == "kill":
            troubles.kill(crew, self.rng)
        else:
            troubles.sleep(crew, crew.timeout + 1 if crew.timeout else 4)

    def _reach_verify(self, agents):
        crew = self.crew
        for agent in agents:
            crew.hold_verify(agent)
            crew.model.go_on(agent.name)
        user.wait_for(crew, "verify", lambda _: all(map(crew.is_verifying, agents)))

    def stay_in_verify(self, agents):
        """A headless agent takes no text until it has ended."""
        self.verifying = [agent for agent in agents if agent.mode == "interactive"]
        self._reach_verify(self.verifying)
        self.complete([agent for agent in agents if agent not in self.verifying])

    def _complete_through_trouble(self, agents):
        self._reach_verify(agents)
        self.crew.inject("a kill or sleep during verify")
        self._trouble(agents, ["kill", "kill", "sleep"])
        self.complete(agents)

    def complete(self, agents):
        crew = self.crew
        for agent in agents:
            crew.box.release(f"verify-{agent.name}")
            crew.model.go_on(agent.name)
        names = {name for agent in agents for name in (agent.name, agent.dependent)}
        user.wait_for(crew, "completion", lambda entries: all(entries[n]["state"] == "completed" for n in names))
        crew.harmed -= names
        if self.rng.random() < 0.5:
            checks.merge_lands_only_whole_turns(crew)
        if self.rng.random() < 0.5:
            self._update_dependents(agents)

    def block(self, agents):
        crew = self.crew
        for agent in agents:
            crew.inject("a BLOCKED handoff", agent.name)
            crew.model.blocked.add(agent.name)
            crew.model.go_on(agent.name)

        def are_waiting(entries):
            return all(
                entries[a.name]["state"] == "waiting" and QUESTION in entries[a.name]["runtime"]["reason"]
                for a in agents
            )

        user.wait_for(crew, "the question", are_waiting)
        if self.rng.random() < 0.5:
            troubles.kill(crew, self.rng)
            user.wait_for(crew, "the question, after a kill", are_waiting)
        checks.merge_lands_only_whole_turns(crew)

    def _update_dependents(self, agents):
        crew, names = self.crew, [agent.dependent for agent in agents]
        for name, entry in user.look(crew).items():
            if name in names and entry["runtime"]["outOfDate"]:
                user.must(crew, "orchestrate", "retry", name)
        user.wait_for(crew, "new dependents", lambda entries: all(entries[n]["state"] == "completed" for n in names))

    def land(self):
        crew = self.crew
        self._update_dependents(crew.agents.values())
        checks.merge_lands_only_whole_turns(crew)
        checks.all_has_landed(crew)
        checks.each_limit_was_told_once(crew)
        user.must(crew, "orchestrate", "clean")
        nothing_is_left(crew.world)
