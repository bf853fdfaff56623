from support import worker, write

LINES = "".join(f"{number}\n" for number in range(1, 21))


def edit(path, old, new):
    return f'text=$(sed "s/^{old}$/{new}/" {path}); echo "$text" > {path}'


def predicted(box, code=1):
    found = box.orchestrate("conflicts", "--json", code=code).json
    return sorted((sorted(entry["workers"]), entry["files"], entry["target"]) for entry in found)


def test_conflicts_are_predicted_from_uncommitted_edits_by_a_real_merge(box):
    box.commit({"list": LINES})
    commands = {
        "alpha": f"{edit('list', 1, 'alpha')}; echo same > twin",
        "beta": f"{edit('list', 1, 'beta')}; echo same > twin",
        "gamma": edit("list", 20, "gamma"),
    }
    box.plan(*(worker(name, f"{command}; hold gate") for name, command in commands.items()))
    box.launch()
    box.held("gate", 3)
    assert predicted(box) == [(["alpha", "beta"], ["list"], None)]
    text = box.orchestrate("conflicts", code=1).stdout
    assert [name in text for name in ("alpha", "beta", "list", "gamma")] == [True, True, True, False]
    (entry,) = box.run("orchestration-status", "job", "--git").json["aggregates"]["conflicts"]
    assert (entry["workers"], entry["files"]) == (["alpha", "beta"], ["list"])

    write(box.worktree("beta") / "list", LINES)
    assert predicted(box, code=0) == []
    box.commit({"list": LINES.replace("20", "mine")})
    assert predicted(box) == [(["gamma"], ["list"], "main")]


def test_conflicts_of_deletions_additions_and_folders(box):
    box.complete(
        worker("a", "rm README.md; echo a > new"),
        worker("b", "echo more >> README.md; echo b > new"),
        worker("c", "echo x > thing"),
        worker("d", "mkdir thing; echo x > thing/inside"),
    )
    first, second = predicted(box)
    assert first == (["a", "b"], ["README.md", "new"], None)
    assert second[0] == ["c", "d"]


def test_a_dependent_conflicts_with_neither_its_predecessor_nor_that_ones_rivals(box):
    box.complete(
        worker("first", "echo first | tee README.md src/app.txt"),
        worker("second", "echo second > README.md", dependsOn=["first"]),
        worker("rival", "echo rival > src/app.txt"),
    )
    assert predicted(box) == [(["first", "rival"], ["src/app.txt"], None)]


def test_a_seeded_file_conflicts_only_where_the_same_lines_changed(box):
    write(box.repo / "draft", LINES)
    write(box.repo / "README.md", "seed\n")
    box.complete(
        worker("a", edit("draft", 1, "a")),
        worker("b", edit("draft", 20, "b")),
        worker("c", edit("draft", 20, "c")),
        seedPaths=["draft", "README.md"],
    )
    assert predicted(box) == [(["b", "c"], ["draft"], None)]
    box.commit({"draft": LINES, "README.md": "finished\n"})
    assert predicted(box) == [(["b", "c"], ["draft"], None)]


def test_landed_work_no_longer_conflicts(box):
    box.complete(worker("a", "echo a > README.md"), worker("b", "echo b > src/app.txt"))
    box.orchestrate("merge", "a")
    box.orchestrate("merge", "b", "--squash")
    box.commit({"README.md": "later\n", "src/app.txt": "later\n"})
    assert predicted(box, code=0) == []
