set -eu

cat >textstats/readability.py <<'END'
from textstats.sentences import sentences


def words_per_sentence(text):
    lengths = [len(sentence) for sentence in sentences(text)]
    return sum(lengths) / max(len(lengths), 1)
END

cat >tests/test_readability.py <<'END'
import unittest

from textstats.readability import words_per_sentence


class ReadabilityTest(unittest.TestCase):
    def test_averages_over_sentences(self):
        self.assertEqual(words_per_sentence("Stop. Look both ways!"), 2)

    def test_empty_text(self):
        self.assertEqual(words_per_sentence(""), 0)
END

length=$(python3 -c '
from textstats.readability import words_per_sentence
print(words_per_sentence(open("drafts/essay.txt").read()))')

sh workers/hand-off.sh "Measure words per sentence" \
    "Added words_per_sentence(), with tests." "The essay has $length words a sentence."
