import argparse
import re
import sys
from collections import Counter

parser = argparse.ArgumentParser()
parser.add_argument("--top", type=int, default=10)
words = re.findall(r"\w+", sys.stdin.read().lower())
answer = dict(Counter(words).most_common(parser.parse_args().top))
