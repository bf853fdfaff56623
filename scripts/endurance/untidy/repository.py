"""The features that a repository may have, and how to build one."""

import functools
import os
import shutil

from programs import git_with_reftable, provide_reftable
from support import write

ODDS = {
    "anchored ignores": 0.5,
    "nested ignores": 0.4,
    "negated ignores": 0.4,
    "info/exclude": 0.4,
    "global ignores": 0.4,
    "post-checkout hook": 0.2,
    "pre-commit hook": 0.2,
    "lfs": 0.12,
    "submodule": 0.18,
    "filter": 0.2,
    "git-crypt": 0.1,
    "autocrlf": 0.15,
    "sha256": 0.15,
    "reftable": 0.25,
    "bare": 0.04,
    "bare with a checkout": 0.04,
}
BARE = {"bare", "bare with a checkout"}
NOT_WHEN_BARE = {"lfs", "submodule", "git-crypt"}  # a clone brings none of what these keep in the git folder
FILTERED = {"lfs": "bin", "filter": "rot", "git-crypt": "crypt"}  # by file extension

_PROGRAMS = {"lfs": "git-lfs", "git-crypt": "git-crypt"}
_ROT13 = "tr a-zA-Z n-za-mN-ZA-M"
_HOOKS = {
    "post-checkout": "mkdir -p build; echo built >build/stamp; echo generated >from-hook.txt",
    "pre-commit": 'echo linted >>lint.log; [ "$GIT_COMMITTER_NAME" = Worker ] || [ "$GIT_COMMITTER_NAME" = User ]',
}


@functools.cache
def unavailable():
    """The features that this machine cannot give."""
    missing = {feature for feature, program in _PROGRAMS.items() if not shutil.which(program)}
    if missing and os.environ.get("CI"):
        raise RuntimeError(f"install {' and '.join(_PROGRAMS[feature] for feature in sorted(missing))}")
    return missing | (set() if git_with_reftable() else {"reftable"})


def build(world, features):
    box = world.box
    if "reftable" in features:
        provide_reftable(box)
    for feature in features & _PROGRAMS.keys():
        (box.bin / _PROGRAMS[feature]).symlink_to(shutil.which(_PROGRAMS[feature]))
    with (box.home / ".gitconfig").open("a") as config:
        config.write(_config(features))
    if "global ignores" in features:
        write(box.home / ".config/git/ignore", "*.swp\nsecrets/\n")

    source = box.root / "source" if features & BARE else box.repo
    for path, content in _files(features).items():
        write(source / path, content)
    objects = "--object-format=sha256" if "sha256" in features else ""
    refs = "--ref-format=reftable" if "reftable" in features else ""
    script = [f"git init -q {objects} {refs}"]
    if "git-crypt" in features:
        script.append("git-crypt init")
    if "submodule" in features:
        origin = write(box.root / "origin/inner.txt", "inner\n").parent
        script.append(f"(cd ../../origin; git init -q {objects}; git add -A; git commit -qm Inner)")
        script.append(f"git -c protocol.file.allow=always submodule add -q '{origin}' sub")
    script += [
        "git add -A; git add -f config secrets; git commit -qm Start",
        # A rebase onto this branch conflicts, whatever the user does to main.
        "git switch -qc upstream; top src/shared.txt upstream; git commit -qam Upstream; git switch -q main",
        "put README.md more; git commit -qam Mine",
    ]
    if features & BARE:
        script.append(f"git clone -q --bare {refs} . '{box.repo}'")
    if "bare with a checkout" in features:
        script.append(f"git -C '{box.repo}' worktree add -q '{world.checkout}' main")
    world.shell("\n".join(["set -e", *script]), source, code=0)

    if "info/exclude" in features:
        write(world.common / "info/exclude", "*.local\n.env\n")
    for name, hook in _HOOKS.items():
        if f"{name} hook" in features:
            write(world.common / "hooks" / name, f"#!/bin/sh\n{hook}\n", 0o755)


def _config(features):
    sections = {
        "autocrlf": "[core]\nautocrlf = true\nsafecrlf = false",
        "filter": f'[filter "rot"]\nclean = {_ROT13}\nsmudge = {_ROT13}\nrequired = true',
        # With no days of grace, a prune does now what it would do in two weeks.
        "lfs": '[filter "lfs"]\nclean = git-lfs clean -- %f\nsmudge = git-lfs smudge -- %f\n'
        "process = git-lfs filter-process\nrequired = true\n[lfs]\nfetchrecentrefsdays = 0\npruneoffsetdays = 0",
    }
    return "".join(f"{text}\n" for feature, text in sections.items() if feature in features)


def _files(features):
    def lines(name):
        return "".join(f"{name}_{number} = {number}\n" for number in range(20))

    files = {path: f"{path}\n" for path in ("README.md", "config/routes.txt", "src/a.txt", "src/b.txt", "src/c.txt")}
    files |= {"src/shared.txt": lines("shared"), "settings.ini": lines("setting"), "config/app.conf": lines("option")}
    files["secrets/README"] = "Keys go here.\n"

    rules = ["node_modules/", "__pycache__/", "*.log", "build/", "lib/"]
    if "anchored ignores" in features:
        rules += ["/config/master.key", "/results/", "/.env"]
    if "nested ignores" in features:
        files |= {"config/.gitignore": "master.key\n", "src/.gitignore": "*.tmp\n"}
    if "negated ignores" in features:
        rules += ["secrets/*", "!secrets/README", "!keep.log"]
    if not features & {"anchored ignores", "nested ignores"}:
        rules.append("master.key")
    if not features & {"negated ignores", "global ignores"}:
        rules.append("secrets/")
    files[".gitignore"] = "".join(f"{rule}\n" for rule in rules)

    attributes = {"lfs": "filter=lfs diff=lfs merge=lfs -text", "filter": "filter=rot"}
    attributes["git-crypt"] = "filter=git-crypt diff=git-crypt -text"
    for feature, extension in FILTERED.items():
        if feature in features:
            files[".gitattributes"] = files.get(".gitattributes", "") + f"*.{extension} {attributes[feature]}\n"
            files[f"assets/a.{extension}"] = "asset\n"
    return files
