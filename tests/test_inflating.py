"""Many checkouts of one commit read it from a temporary pack, which must change nothing but the time."""

import pytest
from support import contents, until, worker, write

from orchestrate_worktrees.system.programs import CORES

# One more than start at once, so that the last checkout begins only when a test lets another end.
NAMES = [f"w{number}" for number in range(2 * CORES + 3)]


def packs(box):
    return list((box.root / "tmp").glob("*/pack/*.idx"))


def start_held(box, **env):
    write(box.repo / ".git/hooks/post-checkout", "#!/bin/sh\nhold hook\n", 0o755)
    box.plan(*map(worker, NAMES))
    launch = box.start("orchestrate-worktrees", box.plan_file, "--execute", "--wait", env=env)
    until(lambda: packs(box), "the pack")
    return launch


@pytest.mark.parametrize("upkeep", ["repack", "repack --write-midx"])
def test_the_pack_is_read_and_then_removed(box, upkeep):
    box.commit({".gitattributes": "*.bat eol=crlf\nkept export-ignore\n", "a.bat": "x\n", "kept": "x"})
    box.git(*upkeep.split(), "-adq")
    box.git("worktree", "add", "-q", box.root / "plain")
    objects = contents(box.repo / ".git/objects")

    launch = start_held(box, GIT_TRACE_PACK_ACCESS=str(box.root / "reads"))
    (pack,) = packs(box)
    box.release("hook")
    box.finish(launch)
    assert str(pack.with_suffix(".pack")) in (box.root / "reads").read_text()
    for name in NAMES:
        assert contents(box.worktree(name), skip=[".git"]) == contents(box.root / "plain", skip=[".git"])
        assert box.git("diff-files", cwd=box.worktree(name)) == ""
    assert contents(box.repo / ".git/objects") == objects
    assert not pack.parents[1].exists()


def test_a_killed_launch_leaves_no_pack(box):
    launch = start_held(box)
    folder = packs(box)[0].parents[1]
    launch.kill()
    until(lambda: not folder.exists(), "the pack to go")
    box.release("hook")
    box.launch("--wait")


@pytest.mark.parametrize(
    "keys", [{"baseRef": "$(note ran)"}, {"maxParallel": "many"}, {"repoRoot": ["a"]}, {"repoRoot": "~no-one/repo"}]
)
def test_a_refused_plan_leaves_nothing(box, keys):
    box.plan(*map(worker, NAMES), **keys)
    before = contents(box.root)
    assert next(iter(keys)) in box.launch(code=2).stderr
    assert contents(box.root) == before


@pytest.mark.parametrize("program", ["filter", "filter named lfs", "hook", "hook of the worktrees alone"])
def test_objects_that_the_users_programs_write_are_kept(box, program):
    keep = box.tool("keep", 'note kept "$(pwd | git hash-object -w --stdin)"')
    if program.startswith("filter"):
        name = program.split()[-1]
        box.commit({".gitattributes": f"README.md filter={name}\n"})
        box.git("config", f"filter.{name}.smudge", "keep; cat")
    elif program == "hook":
        (box.repo / ".git/hooks/post-index-change").symlink_to(keep)
    else:
        write(box.root / "hooks/post-index-change", keep.read_text(), 0o755)
        included = write(box.root / "included", f"[core]\nhooksPath = {box.root}/hooks\n")
        box.git("config", "includeIf.onbranch:orchestrator-*.path", included)
    box.complete(*map(worker, NAMES))
    assert len(set(box.notes("kept"))) == len(NAMES)
    box.git("show", *box.notes("kept"))


def test_a_partial_clone_fetches_no_more_than_it_checks_out(box):
    box.git("config", "uploadpack.allowFilter", "true")
    clone = box.repo.with_name("clone")
    box.git("clone", "-q", "--filter=blob:none", "--sparse", box.repo.as_uri(), clone)
    box.complete(*map(worker, NAMES), repoRoot=str(clone))
    assert "?" in box.git("rev-list", "--objects", "--missing=print", "HEAD", cwd=clone)


def test_a_temporary_folder_inside_the_checkout_is_not_seeded(box):
    (box.repo / "tmp").mkdir()
    box.plan(*map(worker, NAMES), seedChanges=True)
    box.launch("--wait", env={"TMPDIR": "tmp"})
    assert not list(box.worktree("w0").glob("tmp/**/*pack*"))


def test_a_hook_that_is_installed_in_mid_launch_runs_from_then_on(box):
    write(box.root / "hooks/post-checkout", '#!/bin/sh\nnote hook "$(basename "$(pwd)")"\n', 0o755)
    box.commit({".gitattributes": "README.md filter=slow\n"})
    box.git("config", "filter.slow.smudge", "hold writing; cat")
    box.plan(*map(worker, NAMES))
    launch = box.start("orchestrate-worktrees", box.plan_file, "--execute", env={"GIT_CONFIG": "/dev/null"})
    box.held("writing")
    box.git("config", "core.hooksPath", box.root / "hooks")
    box.release("writing")
    box.finish(launch)
    assert f"repo-job-{NAMES[-1]}" in box.notes("hook")
