"""Keeping context out must not hold back, change or lose ordinary work."""

import sys

import pytest
from support import worker, write

from orchestrate_worktrees.core import credentials

KEY = "9f86d081884c7d659a2feaa0c55ad015"


def sed(expression, path):
    return f"sed '{expression}' {path} > edited && mv edited {path}"


def landed(box, path):
    box.orchestrate("merge")
    return box.git("show", f"main:{path}")


@pytest.mark.parametrize(
    "line",
    [
        "client = OpenAI(api_key=settings.OPENAI_API_KEY)",
        "def refresh(token: OAuth2Token): ...",
        "    token: OAuth2Token",
        "token = oauth2_token",
        "password = read_password_from(form)",
        'RESET_TOKEN = "password_reset_token"',
        'sort_key = "created_at_v2"',
        "api_key: ${{ secrets.API_KEY2 }}",
        "API_TOKEN=$TOKEN_FROM_THE_VAULT_2",
        "uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683",
    ],
)
def test_code_is_no_credential(line):
    assert credentials.possible(line + "\n") == set()


@pytest.mark.parametrize(
    "line",
    [
        f'db_password   = "{KEY}"',
        f'api_key: str = "{KEY}"',
        f'STRIPE_KEY = "sk_live_{KEY}"',
        f'  "client_secret": "{KEY}",',
        f"//registry.example/:_authToken=npm_{KEY}",
        "export DB_PASS=hunter22 # local",
        "password: s3cret_value\r",
        "TOKEN=local-secret-for-me",
        "url = postgres://app:hunter22@localhost/app",
        KEY,
    ],
)
def test_a_credential_is_evident(line):
    [value] = credentials.evident(f"name = app\n{line}\n")
    assert value in line


@pytest.mark.parametrize("folder", ["analysis", "fixtures/node_modules/pkg"])
def test_a_source_folder_is_no_cache(box, folder):
    box.commit({".gitignore": "*.log\nbin/\nlib/\nlib64\npyvenv.cfg\n", f"{folder}/old.js": "old\n"})
    setup = f"{sys.executable} -m venv --without-pip analysis; echo built > {folder}/build.log"
    box.complete(worker("a", f"echo new > {folder}/new.js; echo 42 | tee analysis/a.log > {folder}/b.log"), setup=setup)
    assert landed(box, f"{folder}/new.js") == "new"
    assert box.orchestrate("clean", "--json").json[0]["keptFiles"] == ["analysis/a.log", f"{folder}/b.log"]


def test_work_that_resembles_what_a_build_left_lands(box):
    commit = "11bd71901bbe5b1630ceea73d27597364c9af683"
    box.commit({".gitignore": "/target\n/dist\n*.log\n"})
    build = f"mkdir target dist; touch target/CACHEDIR.TAG; echo 'export {{}};' > dist/a.js; echo Got {commit} > a.log"
    work = f"rm -r target dist; mkdir src/target; echo 'export {{}};' > src/target/a.ts; echo dep@{commit} > pins"
    box.complete(worker("a", work), setup=build)
    assert box.changed("orchestrator-job-a") == ["pins", "src/target/a.ts"]


def test_a_file_that_setup_only_reformatted_lands_whole(box):
    box.commit({"m.py": "def f():\n  a = 1\n\n  b = 2\n  return a + b\n"})
    box.complete(worker("a", sed("s/b = 2/b = 3/", "m.py")), setup=sed("s/^  /    /", "m.py"))
    assert landed(box, "m.py") == "def f():\n    a = 1\n\n    b = 3\n    return a + b"


def test_lock_files_and_a_rewritten_scaffold_land(box):
    box.commit({"package-lock.json": "version 1\n"})
    setup = "echo version 2 | tee uv.lock > package-lock.json; echo '// fill this in' > main.js"
    work = "echo requests >> uv.lock; echo version 2.1 > package-lock.json; echo code > main.js"
    box.complete(worker("a", f"{work}; git add -A; git commit -m Add"), setup=setup)
    assert landed(box, "uv.lock") == "version 2\nrequests"
    assert box.changed("main", "main~") == ["main.js", "package-lock.json", "uv.lock"]
    assert box.git("log", "-1", "--format=%s") == "Add"


def test_a_file_of_setups_that_the_worker_only_adds_to_stays_out(box):
    box.complete(worker("a", "echo more >> local.cfg; echo x > rest"), setup="echo opensesame > local.cfg")
    assert box.changed("orchestrator-job-a") == ["rest"]


def test_a_large_file_with_seeded_lines_is_renamed_whole(box):
    rows = "".join(f"{number},{'x' * 1000}\n" for number in range(10_000))
    box.commit({"old.csv": "id,old\n" + rows})
    write(box.repo / "old.csv", "id,new\n" + rows)
    box.complete(worker("a", "git mv old.csv new.csv"), seedChanges=True)
    assert box.git("rev-parse", "orchestrator-job-a:new.csv") == box.git("rev-parse", "main:old.csv")


def test_line_ends_make_no_overlap(box):
    box.commit({".gitattributes": "*.ini text eol=crlf\n", "a.ini": "a = 1\ntoken = X\nb = 2\nc = 3\n"})
    own = write(box.repo / "a.ini", "a = 0\ntoken = X\nb = 2\nc = 3\n")
    box.complete(worker("a", sed("s/c = 3/c = 4/", "a.ini")), setup=sed(f"s/X/{KEY}/", "a.ini"), seedChanges=True)
    assert landed(box, "a.ini") == "a = 1\ntoken = X\nb = 2\nc = 4"
    assert own.read_bytes() == b"a = 0\ntoken = X\nb = 2\nc = 4\n"


def test_work_that_needs_the_users_uncommitted_lines_lands_after_them(box):
    box.commit({"run.sh": "a=1\nb=2\nc=3\n"})
    write(box.repo / "run.sh", "helper() { true; }\na=1\nb=2\nc=3\n")
    box.complete(worker("a", "echo helper >> run.sh"), seedChanges=True, verify="sh run.sh")
    assert "your uncommitted lines in run.sh" in box.orchestrate("merge", code=1).stdout
    box.git("commit", "-qam", "Add a helper")
    assert landed(box, "run.sh") == "helper() { true; }\na=1\nb=2\nc=3\nhelper"


def test_a_drafts_lines_that_no_longer_fit_are_in_the_way(box):
    box.commit({"list": "1\n2\n3\n4\n5\n"})
    own = write(box.repo / "list", "mine\n2\n3\n4\n5\n")
    box.complete(worker("a", "echo 6 >> list", seedPaths=["list"]), worker("b", sed("s/1/one/", "list")))
    assert "in the way" in box.orchestrate("merge", code=1).stderr
    assert own.read_text().startswith("mine")
