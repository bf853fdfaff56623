set -eu

cat >textstats/report.py <<'END'
import sys
from pathlib import Path

from textstats.frequency import most_common
from textstats.readability import words_per_sentence


def report(text):
    return f"{words_per_sentence(text):g} words a sentence; commonest: {', '.join(most_common(text, 2))}"


if __name__ == "__main__":
    print(report(Path(sys.argv[1]).read_text()))
END

cat >tests/test_report.py <<'END'
import unittest

from textstats.report import report


class ReportTest(unittest.TestCase):
    def test_gives_both_measures(self):
        self.assertEqual(report("Red fish. Blue fish."), "2 words a sentence; commonest: fish, red")
END

sh workers/hand-off.sh "Print a report on a file" \
    "Added the report, with a test." "The essay: $(python3 -m textstats.report drafts/essay.txt)."
