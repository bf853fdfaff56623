# Usage: hand-off.sh SUBJECT SUMMARY FINDING
# Run the tests and write the handoff. A failing test fails the worker.
set -eu

result=0
tests=$(python3 -m unittest 2>&1) || result=$?
echo "$tests"

cat >"$ORCHESTRATE_HANDOFF_FILE" <<END
## Summary
- $2

## Findings
- $3

## Files Changed
$(git ls-files --modified --others --exclude-standard | sed 's/^/- /')

## Validation
- python3 -m unittest: $(echo "$tests" | grep '^Ran'), $(echo "$tests" | tail -n 1)

## Commit Message
$1
END
exit $result
