"""Speed, memory and coverage. docs/speed.md and docs/coverage.md give the commands."""
