set -eu

cat >textstats/frequency.py <<'END'
from collections import Counter

from textstats.sentences import sentences


def most_common(text, count):
    counts = Counter(word for sentence in sentences(text) for word in sentence)
    return [word for word, _ in counts.most_common(count)]
END

cat >tests/test_frequency.py <<'END'
import unittest

from textstats.frequency import most_common


class FrequencyTest(unittest.TestCase):
    def test_commonest_word_comes_first(self):
        self.assertEqual(most_common("Red fish, blue fish.", 2), ["fish", "red"])
END

top=$(python3 -c '
from textstats.frequency import most_common
print(*most_common(open("drafts/essay.txt").read(), 2), sep=" and ")')

sh workers/hand-off.sh "Find the commonest words" \
    "Added most_common(), with a test." "The essay's commonest words are $top."
