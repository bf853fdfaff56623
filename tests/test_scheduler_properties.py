"""Drive the pure scheduler through random graphs and random orders of events.

`World` stands in for processes, locks and the clock. What it knows to be true of them is kept apart from the
records, so that the scheduler is never checked against its own account.
"""

from collections import Counter
from dataclasses import replace

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchestrate_worktrees.core import schedule, state
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import Outcome, Record
from orchestrate_worktrees.core.state import Evidence

seeded = settings(max_examples=300, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)


@st.composite
def runs(draw):
    workers = []
    for slug in "abcdefg"[: draw(st.integers(1, 7))]:
        workers.append(
            Worker(
                name=slug,
                slug=slug,
                task="",
                branch="",
                worktree="",
                folder="",
                depends_on=[earlier.slug for earlier in workers if draw(st.integers(0, 2)) == 2],
                retries=draw(st.integers(0, 2)),
                timeout=draw(st.sampled_from([None, None, 10])),
                requires_approval=draw(st.integers(0, 3)) == 3,
            )
        )
    return Run(
        name="job",
        repo_root="",
        worktree_root="",
        coordination_dir="",
        base="",
        target=None,
        trace_id="",
        created_at=0,
        workers=draw(st.permutations(workers)),
        max_parallel=draw(st.sampled_from([None, 1, 2, 3])),
    )


class World:
    def __init__(self, run):
        self.run, self.now = run, 1000.0
        self.records = dict.fromkeys(run.by_slug, Record())
        self.evidence = dict.fromkeys(run.by_slug, Evidence())
        self.busy = {}  # each action under way, as a generator that yields where it can be overtaken
        self.locked = set()
        # The truth.
        self.owed = set(run.by_slug)  # those that have a run coming
        self.succeeded, self.approved = set(), set()
        self.failures, self.rests_until = Counter(), Counter()

    def alive(self):
        return [slug for slug, seen in self.evidence.items() if seen.alive]

    def statuses(self, supervised=True):
        return state.statuses(self.run, self.records, self.evidence, {}, supervised, self.now)

    def change(self, slug, **fields):
        self.records[slug] = replace(self.records[slug], **fields)

    # The driver

    def step(self):
        actions = schedule.decide(self.run, self.records, self.evidence, self.statuses(), self.busy, self.now)
        for slug, action in actions.items():
            assert slug not in self.busy, "two actions at once"
            if action == "start":
                assert self.succeeded.issuperset(self.run.by_slug[slug].depends_on), "started before a predecessor"
            self.busy[slug] = self.start(slug, self.records[slug]) if action == "start" else self.settle(slug)

    def advance(self, slug):
        if next(self.busy[slug], "done") == "done":
            del self.busy[slug]

    def kill_driver(self):
        self.busy.clear()
        self.locked.clear()

    def start(self, slug, decided_on):
        worker = self.run.by_slug[slug]
        if self.records[slug] != decided_on:
            return
        assert not self.evidence[slug].alive, "running twice at once"
        self.locked.add(slug)
        self.change(slug, phase="started", stage="work", definition=worker, started_at=self.now)
        self.evidence[slug] = Evidence()
        yield
        assert slug in self.owed, "ran twice"
        assert slug in self.approved or not worker.requires_approval, "started before approval"
        assert self.now >= self.rests_until[slug], "started before its backoff ended"
        self.owed.remove(slug)
        self.evidence[slug] = Evidence(begun=True, alive=True)
        assert len(self.alive()) <= (self.run.max_parallel or len(self.records)), "over the cap"
        self.locked.remove(slug)
        yield

    def settle(self, slug):
        worker, record, seen = self.run.by_slug[slug], self.records[slug], self.evidence[slug]
        if record.phase != "started":
            return
        if not seen.begun:
            self.change(slug, phase="pending", outcome=None)
            return
        if (outcome := state.ending(record, seen, self.now)) is None:
            return
        self.locked.add(slug)
        self.change(slug, outcome=outcome)
        yield
        if outcome.state == "completed":
            assert self.evidence[slug].exit_code == 0, "completed without success"
            self.succeeded.add(slug)
        self.evidence[slug] = Evidence()
        if outcome.state == "failed" and self.failures[slug] < worker.retries:
            self.owed.add(slug)
            self.rests_until[slug] = self.now + 2 ** self.failures[slug]
            self.failures[slug] += 1
        if state.will_retry(worker, record, outcome):
            self.records[slug] = record.requeued("retry")
            self.change(slug, failures=record.failures + 1, not_before=self.now + schedule.backoff(record.failures + 1))
        else:
            self.records[slug] = record.ended(outcome, self.now)
        self.locked.remove(slug)
        yield

    # Workers, people and time

    def exit(self, slug, code):
        """With no code, its pane just goes away."""
        self.evidence[slug] = Evidence(begun=True, exit_code=code)

    def approve(self, slug):
        self.approved.add(slug)
        self.change(slug, approved=True)

    def stop(self, slug):
        stopped = Outcome("stopped", "Stopped.")
        list(self.settle(slug))
        if self.records[slug].phase == "started":
            self.change(slug, outcome=stopped)
            list(self.settle(slug))
        elif self.records[slug].phase == "pending":
            self.records[slug] = self.records[slug].ended(stopped, self.now)
        self.owed.discard(slug)

    def retry(self, slug):
        self.records[slug] = replace(self.records[slug].requeued("retry"), failures=0)
        self.owed.add(slug)
        self.succeeded.discard(slug)
        self.failures[slug] = self.rests_until[slug] = 0

    def tick(self, seconds):
        self.now += seconds

    def events(self):
        """All that can happen next. Listing an event more than once makes it likelier."""
        found = [(self.step,)] * 8 + [(self.tick, 0.6), (self.tick, 6), (self.kill_driver,)]
        found += [(self.advance, slug) for slug in self.busy] * 8
        found += [(self.exit, slug, code) for slug in self.alive() for code in (0, 0, 0, 1, 1, 137, None)]
        free = [slug for slug in self.records if slug not in self.locked]
        found += [(self.retry, slug) for slug in free if self.records[slug].phase == "ended"]
        found += [(self.approve, slug) for slug in free if self.records[slug].phase == "pending"]
        return found + [(self.stop, slug) for slug in free if self.records[slug].phase != "ended"]

    def come_to_rest(self):
        for _ in range(50):
            self.step()
            if not self.busy:
                return
            while self.busy:
                self.advance(next(iter(self.busy)))
        raise AssertionError("the driver never rests")


def after_events(run, random, check=lambda world: None):
    world = World(run)
    for _ in range(random.randrange(200)):
        event, *arguments = random.choice(world.events())
        event(*arguments)
        check(world)
    return world


orders = st.randoms(use_true_random=True)  # seeded by hypothesis, and far quicker than a draw for each event


@seeded
@given(runs(), orders)
def test_no_worker_starts_early_twice_or_over_the_cap_and_all_end(run, random):
    world = after_events(run, random)
    for _ in range(200):
        world.come_to_rest()
        waiting = [slug for slug, status in world.statuses().items() if status.state == "waiting"]
        # Workers with a timeout hang, and time passes only as far as the scheduler asks to be woken.
        if untimed := [slug for slug in world.alive() if not run.by_slug[slug].timeout]:
            world.exit(random.choice(untimed), random.choice([0, 0, 1]))
        elif waiting:
            world.approve(random.choice(waiting))
        elif moment := schedule.next_deadline(world.records, world.evidence, world.statuses(), world.now):
            world.now = moment
        else:
            break
    assert not world.alive()
    for slug, status in world.statuses().items():
        assert status.state not in state.LIVE
        assert (status.state == "completed") == (slug in world.succeeded)
        assert (status.state == "skipped") == (slug in world.owed)
        assert slug not in world.owed or not world.succeeded.issuperset(run.by_slug[slug].depends_on)


@seeded
@given(runs(), orders)
def test_no_slot_stays_free_while_a_worker_could_use_it(run, random):
    world = after_events(run, random)
    world.come_to_rest()
    ready = [
        worker.slug
        for worker in map(run.by_slug.get, world.owed)
        if world.succeeded.issuperset(worker.depends_on)
        and (worker.slug in world.approved or not worker.requires_approval)
        and world.now >= world.rests_until[worker.slug]
    ]
    assert not ready or len(world.alive()) == run.max_parallel


@seeded
@given(runs(), orders)
def test_states_are_true_at_every_moment(run, random):
    def check(world):
        for slug, status in world.statuses().items():
            assert (status.state == "completed") == (slug in world.succeeded)
            assert status.state == "running" or slug not in world.alive()
            assert status.reason
        for slug, status in world.statuses(supervised=False).items():
            assert status.state != "queued"
            assert (status.state == "running") == (slug in world.alive())

    after_events(run, random, check)


@seeded
@given(runs())
def test_a_launch_loses_no_slot_to_a_worker_that_it_will_not_start(run):
    world = World(run)
    statuses = world.statuses()
    for slug in (slug for slug, status in statuses.items() if status.can_start):
        assert schedule.decide(run, world.records, world.evidence, statuses, (), world.now, {slug}) == {slug: "start"}
