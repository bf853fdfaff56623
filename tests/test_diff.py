from support import contents, worker, write


def paths(box, *names):
    entries = box.orchestrate("diff", *names, "--json").json
    return {entry["worker"]: [file["path"] for file in entry["files"]] for entry in entries}


def test_diff_shows_work_whether_committed_staged_or_neither(box):
    command = r"""
        echo one > committed; git add committed; git commit -m One; echo two > staged; git add staged
        seq 3 > 'new é file'; echo changed > README.md; rm src/app.txt; printf '\0\1' > binary; echo x > build.log
        hold gate
    """
    box.plan(worker("alpha", command), worker("queued", dependsOn=["alpha"]))
    box.launch()
    box.held("gate")
    alpha, queued = box.orchestrate("diff", "--json").json
    counts = {file["path"]: (file["added"], file["deleted"]) for file in alpha["files"]}
    assert counts.pop("binary")
    assert counts == {
        "README.md": (1, 1),
        "committed": (1, 0),
        "new é file": (3, 0),
        "src/app.txt": (0, 1),
        "staged": (1, 0),
    }
    assert (alpha["worker"], alpha["added"], alpha["deleted"]) == ("alpha", 6, 2)
    assert (queued["files"], queued["patch"]) == ([], "")
    assert "+changed\n" in alpha["patch"]
    assert alpha["patch"] in box.orchestrate("diff", "alpha").stdout
    stat = box.orchestrate("diff", "--stat").stdout
    assert "README.md" in stat
    assert "+changed" not in stat

    live = box.run("orchestration-status", "job", "--git").json["workers"][0]["outputs"]["diff"]
    assert live == {key: alpha[key] for key in ("files", "added", "deleted", "uncommitted")}
    assert not box.workers()["alpha"]["outputs"].get("diff")
    box.orchestrate("diff", "nobody", code=2)


def test_diff_leaves_out_context_predecessors_and_the_targets_new_commits(box):
    for name in ("unchanged", "finished", "README.md", ".env"):
        write(box.repo / name, "seed\n")
    box.complete(
        worker("a", "echo a > a; echo more >> finished; echo KEY=1 >> .env"),
        worker("b", "echo b > b"),
        worker("join", "echo join >> a; git add -A; git commit -m All", dependsOn=["a", "b"]),
        seedPaths=["unchanged", "finished", "README.md", ".env"],
        setup="echo x > installed",
        verify="echo x > coverage",
    )
    box.commit({"later": "x\n"})
    assert paths(box) == {"a": ["a", "finished"], "b": ["b"], "join": ["a"]}
    (join,) = box.orchestrate("diff", "join", "--json").json
    assert (join["added"], join["deleted"]) == (1, 0)


def test_what_setup_and_verify_are_writing_is_not_shown_as_work(box):
    box.plan(
        worker("a", setup="echo x > installed; hold gate"),
        worker("b", "echo x > made", verify="echo x > coverage; hold gate"),
    )
    box.launch()
    box.held("gate", 2)
    assert paths(box) == {"a": [], "b": ["made"]}


def test_looking_changes_no_file_index_or_object(box):
    command = "echo {worker_slug} | tee staged README.md; git add staged; echo secret > new; hold gate"
    box.plan(worker("a", command), worker("b", command))
    box.launch()
    box.held("gate", 2)
    box.commit({"README.md": "mine\n"})
    write(box.repo / ".git" / "worktrees" / box.worktree("a").name / "index.lock", "")

    def everything():
        found = contents(box.repo.parent)
        return {path: content for path, content in found.items() if not path.endswith("output.log")}

    before = everything()
    assert paths(box, "a") == {"a": ["README.md", "new", "staged"]}
    box.orchestrate("conflicts", code=1)
    box.run("orchestration-status", "job", "--git")
    assert everything() == before
