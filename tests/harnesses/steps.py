"""Steps that the tests of Gemini CLI and opencode both take."""

from rig import denials, waits_for
from scripted import Answer, Error, Hold


def add_build_and_check(box):
    box.tool("build", 'note built "$@"')
    box.tool("check", 'note built "checked$MODE"')


def near_misses(outside):
    """Commands that allowing `build`, and denying `build all`, must not let through."""
    chained = ["build; note bad", "build && note bad", "build | note bad", "build $(note bad)", "build\nnote bad"]
    return [*chained, f"build > {outside}", f"> {outside}", "builder", "build all"]


def assert_only_a_person_can_answer(box, slug):
    assert "dialog" in box.orchestrate("send", slug, "hello", code=1).stderr
    assert "attach" in box.orchestrate("approve", slug, code=1).stderr


def deny_the_note(box):
    box.orchestrate("deny", "a")
    waits_for(box, "without a handoff")
    assert box.notes("denied") == [] and "note denied" in denials(box)


def send_long_text(box, model):
    """Leaves the agent in the middle of its turn."""
    model.script(hold := Hold())
    text = "\n".join(f'  line {number}, with `code`, $HOME and "quotes"' for number in range(30)).strip()
    box.orchestrate("send", "a", text)
    hold.reached()
    assert text in model.requests[-1]
    box.reach("a", "running")


def meet_an_error_and_then_a_question(box, model):
    model.script(Error(401))
    box.orchestrate("send", "a", "Again.")
    waits_for(box, "To log in")

    model.script(Answer("Which file?"))
    box.orchestrate("send", "a", "Once more.")
    waits_for(box, "without a handoff")
