"""What lands is committed as the user's own `git commit` would be."""

import re

import pytest
from programs import provide
from support import COMMANDS, worker, write
from test_landing import SAVED, commits, hands_off, log
from test_merge import LINES, adds, at_merge, merge, outcomes, tip

STAGED = "git diff --cached --name-only --diff-filter=d"
UPPER = f'for file in $({STAGED}); do text=$(tr a-z A-Z < $file); echo "$text" > $file; done'


def hook(box, name, script, folder=".git/hooks"):
    return write(box.repo / folder / name, f"#!/bin/sh\n{script}\n", 0o755)


@pytest.fixture
def signing(box):
    provide(box, "ssh-keygen")
    box.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key := box.home / "key")
    signers = write(box.home / "signers", f"test@example.invalid {key.with_suffix('.pub').read_text()}")
    settings = {"gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": signers}
    for name, value in {**settings, "commit.gpgSign": "true"}.items():
        box.git("config", name, value)
    return key


@pytest.mark.parametrize("has_hooks", [False, True])
def test_every_commit_is_signed_and_a_signing_failure_lands_nothing(box, signing, has_hooks):
    base = tip(box)
    box.complete(worker("a", "touch a; git add a; git commit -qm Unsigned --no-gpg-sign; touch more"), adds("b"))
    if has_hooks:
        hook(box, "pre-commit", "true")
    aside = signing.rename(box.home / "aside")
    assert "nothing landed" in box.orchestrate("merge", code=1).stderr
    assert tip(box) == base
    aside.rename(signing)
    merge(box)
    assert log(box, base, "%G?") == ["G"] * 3


@pytest.mark.parametrize("has_hooks", [False, True])
def test_the_identity_is_that_of_the_users_checkout_and_there_must_be_one(box, has_hooks):
    base = tip(box)
    box.complete(adds("a"))
    if has_hooks:
        hook(box, "pre-commit", "true")
    write(box.home / ".gitconfig", "[user]\nuseConfigOnly = true\n")
    assert "identity" in box.orchestrate("merge", code=1).stderr
    identity = write(box.home / "work", "[user]\nname = At Work\nemail = work@example.invalid\n")
    box.git("config", "includeIf.onbranch:main.path", identity)
    merge(box)
    assert log(box, base, "%an %ce") == ["At Work work@example.invalid"]


@pytest.mark.parametrize(
    ("name", "script"),
    [("pre-commit", "! grep TODO bad 2>/dev/null"), ("commit-msg", '! grep TODO "$1"')],
)
def test_a_hook_that_objects_leaves_that_worker_out_until_it_is_handed_back(box, name, script):
    base = tip(box)
    text = "$(grep -q refused.md {task_file} && echo Fine || echo TODO)"
    box.complete(
        adds("a"), worker("bad", f"echo {text} | tee bad > {{handoff_file}}"), adds("c", dependsOn=["bad"]), adds("d")
    )
    hook(box, name, f"{script} || {{ echo No unfinished work, please. >&2; exit 3; }}")
    said = box.orchestrate("merge", code=1).stdout
    assert "No unfinished work, please." in said
    assert box.changed("main", base) == ["a", "d"]

    box.run("sh", "-c", f"{COMMANDS}/{re.search('`(orchestrate retry .*?)`', said)[1]}")
    box.orchestrate("wait")
    assert "No unfinished work" in (box.coordination("bad") / "refused.md").read_text()
    assert outcomes(merge(box, "bad")) == {"bad": "landed"}


def test_no_hooks_skips_them_and_a_dry_run_runs_none(box):
    box.complete(adds("a"))
    for name in ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"):
        hook(box, name, "note ran; false")
    merge(box, "--dry-run")
    assert outcomes(merge(box, "--no-hooks")) == {"a": "landed"}
    assert box.notes("ran") == []


@pytest.mark.parametrize("then", [f"git add $({STAGED})", "git diff --quiet"], ids=["stages", "refuses"])
def test_a_hook_that_rewrites_is_honoured_and_its_tree_is_what_is_verified(box, then):
    base = tip(box)
    box.complete(
        worker("a", f"{commits('file', 'One')}; {commits('file', 'Two')}"),
        worker("b", "echo y >> file", dependsOn=["a"]),
        verify=at_merge("note verified $(git rev-parse HEAD) $(cat file)"),
    )
    hook(box, "pre-commit", f"{UPPER}; {then}")
    hook(box, "commit-msg", 'printf "\\nChecked: yes\\n" >> "$1"')
    assert set(outcomes(merge(box)).values()) == {"landed"}
    assert box.notes("verified") == [f"{tip(box)} X X Y"]
    assert log(box, base, "%s %(trailers:only,unfold,separator=)") == [
        f"{s} Checked: yes" for s in ("One", "Two", "Update file")
    ]
    assert set(outcomes(merge(box)).values()) == {"already landed"}
    box.orchestrate("clean")
    assert box.refs(SAVED) == []


def test_a_commit_that_a_hook_refuses_and_a_later_one_mends_lands_as_one(box):
    box.complete(worker("a", f"{commits('debug', 'feat: a')}; git rm -q debug; {commits('a', 'fix: tidy')}"))
    hook(box, "pre-commit", "! test -e debug")
    assert outcomes(merge(box)) == {"a": "squashed"}
    assert log(box, "main~") == ["feat: a"]


def test_work_that_a_hook_takes_out_is_saved(box):
    box.complete(worker("a", "touch a big"))
    hook(box, "pre-commit", "git rm -q --cached big")
    merge(box)
    box.orchestrate("clean")
    assert not (box.repo / "big").exists() and "big" in box.changed(box.refs(SAVED)[0])


def test_hooks_that_only_the_users_checkout_has_run_with_its_tools(box):
    """As husky installs them: in an ignored folder, by a relative path, and using node_modules."""
    box.commit({".gitignore": "node_modules/\n", ".husky/pre-commit": "node_modules/.bin/lint\n"})
    box.complete(adds("a"))
    write(box.repo / ".husky/_/.gitignore", "*\n")
    hook(box, "pre-commit", 'sh -e "$(dirname "$0")/../pre-commit"', ".husky/_")
    hook(box, "lint", f"note linted $({STAGED}); touch node_modules/cache", "node_modules/.bin")
    box.git("config", "core.hooksPath", ".husky/_")
    merge(box)
    assert box.notes("linted") == ["a"]
    assert not (box.repo / "node_modules/cache").exists()


@pytest.mark.parametrize("folder", [".git/custom", "../shared-hooks"])
def test_a_hooks_path_outside_the_files_is_found(box, folder):
    box.complete(adds("a"))
    hook(box, "pre-commit", "note ran", folder)
    box.git("config", "core.hooksPath", folder)
    merge(box)
    assert box.notes("ran") == [""]


def test_hooks_get_what_setup_installs_for_the_work_at_hand(box):
    box.commit({"needs": "old\n"})
    setup = "mkdir -p ignored; cp needs ignored/installed"
    box.complete(adds("a"), worker("b", "echo new > needs"), adds("c"), setup=setup)
    hook(box, "pre-commit", 'test "$(cat needs)" = "$(cat ignored/installed)"')
    assert set(outcomes(merge(box)).values()) == {"landed"}


def test_a_hook_that_stages_everything_stages_no_context(box):
    base = tip(box)
    write(box.repo / "draft", "private\n")
    write(box.repo / "README.md", "readme\nPASSWORD=private0123456789\n")
    setup = "echo private | tee installed >> src/app.txt"
    box.complete(worker("a", f"touch a; {hands_off('Add a.')}"), seedPaths=["draft", "README.md"], setup=setup)
    hook(box, "pre-commit", "git add -f draft")
    assert "draft" in merge(box, code=1)["workers"]["a"]["output"]
    hook(box, "pre-commit", "git add -A")
    merge(box)
    assert box.changed("main", base) == ["a"]


def test_post_commit_runs_only_once_the_work_has_landed(box):
    box.complete(adds("a"))
    hook(box, "pre-commit", "note branch $(git symbolic-ref --short HEAD)")
    hook(box, "post-commit", "note announced $(git rev-parse HEAD)")
    merge(box, "--verify", "false", code=1)
    assert box.notes("announced") == []
    merge(box)
    assert box.notes("announced") == [tip(box)]
    assert set(box.notes("branch")) == {"orchestrator-job/main"}
    assert box.branches() == ["main", "orchestrator-job-a"]


def test_what_a_hook_leaves_of_a_refused_worker_is_not_the_next_ones(box):
    base = tip(box)
    box.complete(adds("bad"), adds("good"))
    hook(box, "pre-commit", "if test -e bad; then cp bad bad.orig; exit 1; fi; git add -A")
    merge(box, code=1)
    assert box.changed("main", base) == ["good"]


def test_a_hooks_edit_outlasts_the_next_workers_and_makes_no_conflict_in_a_later_turn(box):
    box.commit({"CHANGES": LINES})
    box.complete(worker("a", "echo x >> file"), worker("b", "sed s/^1$/one/ CHANGES > new; mv new CHANGES"))
    hook(box, "pre-commit", f"if {STAGED} | grep -q file; then {UPPER}; echo noted >> CHANGES; git add -u; fi")
    merge(box)
    box.orchestrate("retry", "a")
    box.orchestrate("wait")
    merge(box)
    lines = (box.repo / "CHANGES").read_text().split()
    assert ((box.repo / "file").read_text(), lines[0], lines[-2:]) == ("X\nX\n", "one", ["noted", "noted"])
