set -eu

cat >textstats/sentences.py <<'END'
import re

from textstats.words import words


def sentences(text):
    return [found for part in re.split(r"[.!?]", text) if (found := words(part))]
END

cat >tests/test_sentences.py <<'END'
import unittest

from textstats.sentences import sentences


class SentencesTest(unittest.TestCase):
    def test_splits_at_stops(self):
        self.assertEqual(sentences("Stop. Look left!"), [["stop"], ["look", "left"]])
END

sh workers/hand-off.sh "Split text into sentences" \
    "Added sentences(), with a test." "Each sentence is a list of lower-case words."
