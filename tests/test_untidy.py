"""A fixed slice of scripts/endure --histories, and proof that each of its checks can fail."""

import contextlib
import random
import shutil
import sys
from pathlib import Path

import pytest
from programs import lacking

sys.path.insert(0, str(Path(__file__).parent.parent / "scripts"))

from endurance.untidy import checks, history, remains, repository, runner, secrets, steps
from endurance.untidy.objects import Objects
from endurance.untidy.session import Session
from endurance.untidy.steps import Step
from endurance.untidy.world import new_world

SEEDS = range(31, 61)
TOKEN = "edit-a1."
SECRET = secrets.Secret("ignored seed", "config/master.key", "5f" * 16, "5f" * 16)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_history_keeps_every_promise(seed):
    _, broken, report = runner.play(seed)
    assert not broken, report


def test_the_slice_has_every_kind_of_step():
    assert set().union(*(history.draw(seed).kinds for seed in SEEDS)) == set(history.KINDS)


def test_a_seed_fixes_its_history():
    assert history.draw(7) == history.draw(7) != history.draw(8)


def test_a_missing_tool_is_left_out_except_in_ci(monkeypatch, tmp_path):
    (tmp_path / "git").symlink_to(shutil.which("git"))
    repository.unavailable()  # so that the search for a new git is not made, and remembered, under this PATH
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CI", raising=False)
    assert repository.unavailable.__wrapped__() >= {"lfs", "git-crypt"}
    monkeypatch.setenv("CI", "true")
    with pytest.raises(RuntimeError, match="git-crypt and git-lfs"):
        repository.unavailable.__wrapped__()


@pytest.fixture
def tidy():
    """Makes a world whose one worker writes one plain file."""

    def make(*features):
        if missing := repository.unavailable().intersection(features):
            lacking(missing)
        worker = history.Worker("a", [Step("write a new file", f"put plain/a.txt {TOKEN}", (TOKEN,))])
        return stack.enter_context(new_world(history.History(set(features), [SECRET], [worker])))

    with contextlib.ExitStack() as stack:
        yield make


@pytest.fixture
def session(tidy):
    session = Session(tidy())
    assert session.launch()
    session.work()
    session.look()
    return session


def broken(world):
    """The promises that were broken since we last asked."""
    promises = {violation.promise for violation in world.violations}
    world.violations.clear()
    return promises


def test_the_checks_notice_a_damaged_save(session):
    world = session.world
    checks.clean_leaves_nothing(world)
    assert broken(world) == {"clean leaves nothing"}

    def check():
        checks.nothing_is_lost(world, session.left)
        checks.restore_brings_it_back(world, "a", session.remains["a"].files)
        return broken(world)

    assert session.clean()
    assert not check()
    world.shell("git worktree remove --force ../repo-job-a-restored && git branch -D restored-job-a", code=0)
    for ref in world.box.refs("refs/orchestrate/saved"):
        world.box.git("update-ref", ref, "main")
    assert check() == {"nothing is lost", "restore brings it back"}


def test_the_checks_notice_a_merge_that_withholds_plain_work(session):
    world = session.world
    session.merge()
    assert not broken(world)
    world.shell("git rm -q plain/a.txt && git commit -qm Withhold", code=0)
    checks.plain_edits_land(world, Objects(world, world.common), {"a": "landed"}, session.remains)
    assert broken(world) == {"plain edits land"}


@pytest.mark.parametrize(
    "script", ["exit 1", "echo 'fatal: bad object 1234'", "echo 'Traceback (most recent call' >&2"]
)
def test_the_checks_notice_a_broken_command(tidy, script):
    world = tidy()
    world.run("sh", "-c", script)
    assert broken(world) == {"commands work"}


@pytest.mark.parametrize("feature", repository.FILTERED)
def test_the_checks_notice_a_secret_behind_a_filter(tidy, feature):
    world = tidy(feature)
    repository.build(world, {feature})
    path = f"copy.{repository.FILTERED[feature]}"

    def after(script):
        world.shell(script, code=0)
        checks.no_secret_is_committed(world, Objects(world, world.common))
        return broken(world)

    assert not after(f"git switch -qc side && GIT_COMMITTER_NAME=Worker && commit {path} {SECRET.value}")
    assert SECRET.value not in world.box.git("cat-file", "blob", f"side:{path}")
    assert after("git branch -f main side") == {"no secret lands"}
    assert after("git branch -f main side~; GIT_COMMITTER_NAME=Other; commit more x") == {"no secret is committed"}


def test_an_lfs_pointer_without_its_content_is_lost_work(tidy):
    world = tidy("lfs")
    repository.build(world, {"lfs"})
    world.shell(f"commit work.bin {TOKEN}", code=0)
    checks.nothing_is_lost(world, {TOKEN: "a file"})
    assert not broken(world)
    shutil.rmtree(world.common / "lfs/objects")
    checks.nothing_is_lost(world, {TOKEN: "a file"})
    assert broken(world) == {"nothing is lost"}


_DROP = f"commit x {TOKEN} && git reset -q --hard HEAD~"
_FORGET = "git reflog expire --expire=now --all"
HIDING_PLACES = {
    "the file run.log": f"put run.log {TOKEN}",
    "the index": f"put x {TOKEN} && git add x && rm x",
    "ORIG_HEAD": f"{_DROP} && {_FORGET}",
    "a private ref": f"{_DROP} && git update-ref refs/bisect/bad ORIG_HEAD && git reset -q && {_FORGET}",
    "the branch's reflog": f"{_DROP} && git reset -q",
    "HEAD's reflog": f"git switch -q --detach && commit x {TOKEN} && git switch -q -",
    "an autostash": f"commit src/shared.txt x && put README.md {TOKEN} && ! git rebase --autostash upstream",
    None: f"put node_modules/x {TOKEN}",
}


@pytest.mark.parametrize("features", [(), ("reftable", "sha256")])
@pytest.mark.parametrize("place", HIDING_PLACES)
def test_what_a_worker_left_is_found(tidy, place, features):
    world = tidy(*features)
    repository.build(world, set(features))
    start = "git worktree add -qb orchestrator-job-a ../a && cd ../a"
    note = f"git rev-parse --show-toplevel --absolute-git-dir >'{world.box.signals}/a.place'"
    world.shell(f"{start} && {note} && {HIDING_PLACES[place]}", code=0)
    assert remains.look(world, "a", Objects(world, world.common)).places.get(TOKEN) == place


@pytest.mark.parametrize("kind", steps.WORKER)
def test_a_workers_step_can_succeed(tidy, kind):
    """A step may fail in a history, so one that always did would go unnoticed there."""
    features = {"filter", *(["submodule"] if "submodule" in kind else [])}
    world = tidy(*features)
    repository.build(world, features)
    rng, secret = random.Random(0), secrets.Secret("line from setup", "config/app.conf", "KEY=5f5f", "5f5f")
    step = steps.fill(rng, kind, steps.Blanks(rng, features, [secret], "a", 1))
    world.shell(f"git switch -qc work && {secret.script} && {step.script}", code=0)
