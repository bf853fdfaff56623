import unittest

from textstats.words import words


class WordsTest(unittest.TestCase):
    def test_drops_case_and_punctuation(self):
        self.assertEqual(words("Don't stop, Ada!"), ["don't", "stop", "ada"])
