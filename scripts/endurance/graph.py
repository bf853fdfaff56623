"""Random plans of scripted workers, and the repository that they work on.

A worker's task is its id: its name and the number of the plan, which each replaceExisting raises.
Each edit appends a token that occurs nowhere else, so a search tells whether the edit still exists.
"""

from support import worker, write

TOKEN = "edit-[a-z][0-9]+-[0-9]+-[0-9]+"
NAMES = "abcdefg"
CONTEXT = ("notes.txt", "from-setup.txt", "from-verify.txt")  # no merge may land these

_WORK = """
note journal start $ID $$
count=0
for step; do
    case $step in
    hold) hold $ID ;;
    commit) git add -A && git commit -qm Work ;;
    detach) detach daemons ;;
    stumble) if ! grep -q "^fail $ID " "$JOURNAL"; then note journal fail $ID $$; exit 3; fi ;;
    *)
        count=$((count + 1))
        token=edit-$ID-$$-$count
        note journal writing $ID $token
        # The newline parts it from what a full disk left of the last one.
        printf '\\n%s.\\n' $token >>$step || { note journal refused $ID $token; exit 4; }
        note journal edit $ID $token $step
    esac
done
note journal done $ID $$
"""


def furnish(box):
    """Add the workers' commands, and the user's own uncommitted work."""
    box.env["JOURNAL"] = str(write(box.signals / "journal", ""))
    box.tool("work", _WORK)
    box.tool("prepare", "echo built >from-setup.txt")
    box.tool("check", "echo checked >from-verify.txt && note journal verified ${ID:-merge} $$")
    box.commit({f"src/{name}.txt": f"{name}\n" for name in NAMES})
    for name in ("README.md", "notes.txt", "staged.txt", "ignored/cache.txt", *(f"draft-{n}.txt" for n in NAMES)):
        write(box.repo / name, f"the user's {name}\n")
    box.git("add", "staged.txt")


def scripted(name, number, steps, **keys):
    return worker(name, f"work {' '.join(steps)}", task=f"{name}{number}", env={"ID": f"{name}{number}"}, **keys)


def random_plan(rng, number):
    names, coupling = NAMES[: rng.randint(2, len(NAMES))], rng.choice([0.05, 0.3, 0.3])
    earlier = ([other for other in names[:index] if rng.random() < coupling] for index in range(len(names)))
    plan = {
        "workers": [_random_worker(rng, name, number, needs) for name, needs in zip(names, earlier, strict=True)],
        "maxParallel": rng.choice([None, None, 1, 2, 3]),
        "seedPaths": [path for path in ("README.md", "notes.txt") if rng.random() < 0.5],
    }
    return plan | {key: command for key, command in (("setup", "prepare"), ("verify", "check")) if rng.random() < 0.35}


def _random_worker(rng, name, number, needs):
    seeds = [path for path in (f"draft-{name}.txt", "ignored/cache.txt") if rng.random() < 0.4]
    files = [f"new-{name}.txt", f"src/{name}.txt", *seeds]
    steps = [rng.choice(files) for _ in range(rng.randint(1, 3))]
    steps += [step for step, odds in (("commit", 0.5), ("detach", 0.2), ("stumble", 0.15)) if rng.random() < odds]
    steps.append("hold")
    rng.shuffle(steps)
    return scripted(
        name,
        number,
        [rng.choice(files), *steps, files[0]],
        seedPaths=seeds,
        retries=rng.choice([0, 0, 1, 2]),
        dependsOn=needs,
    )
