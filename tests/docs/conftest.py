import sys
from pathlib import Path

# For its harness.
sys.path.append(str(Path(__file__).parents[1] / "server"))
