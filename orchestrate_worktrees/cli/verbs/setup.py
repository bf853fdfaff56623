"""`init`, `doctor`, `schema` and `completion`."""

from pathlib import Path

import click

from orchestrate_worktrees.cli import console, options


@options.verb
@click.argument("path", metavar="[FILE]", default="plan.json", type=click.Path(path_type=Path))
def init(path: Path) -> None:
    """Write a starter plan.json. It never overwrites one.

    \b
    Example:
      orchestrate init && $EDITOR plan.json
    """
    from orchestrate_worktrees.operations.first_plan import write_plan

    plan = write_plan(path)
    console.say(f"Wrote {path}:")
    for key, value in plan.items():
        if key != "workers":
            console.say(f"  {key}: {', '.join(value) if isinstance(value, list) else value}")
    if "harness" not in plan:
        console.say(
            "No agent CLI is installed, so it has a stand-in command; `orchestrate doctor` says how to get one."
        )
    console.say(f"Put your own tasks in it, then: orchestrate-worktrees {path} --execute")


@options.verb
@options.as_json
def doctor(as_json: bool) -> int:
    """Check git, tmux, the agent CLIs and leftovers.

    Exits with 1 if something is broken.

    \b
    Example:
      orchestrate doctor
    """
    from orchestrate_worktrees.operations.doctor import examine

    checks = examine()
    if as_json:
        console.show_json([vars(check) for check in checks])
    else:
        for check in checks:
            console.show(f"{check.result:8} {check.subject}: {check.detail}")
            if check.fix:
                console.show(f"{'':8}   fix: {check.fix}")
    return 1 if any(check.result == "problem" for check in checks) else 0


@options.verb
def schema() -> None:
    """Print the JSON Schema of a plan, for editors.

    \b
    Example:
      orchestrate schema > plan.schema.json   # and add "$schema": "./plan.schema.json" to the plan
    """
    from orchestrate_worktrees.plan.schema import Plan

    console.show_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **Plan.model_json_schema()})


@options.verb
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes verbs, sessions and workers.

    \b
    Examples:
      eval "$(orchestrate completion bash)"   # in ~/.bashrc; likewise for zsh
      orchestrate completion fish | source    # in config.fish
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    for name in ("orchestrate", "orchestrate-worktrees", "orchestration-status"):
        print(completer(click.Command(name), {}, name, f"_{name.replace('-', '_').upper()}_COMPLETE").source())
