# Save as .github/workflows/linehound.yml.
# Replace OWNER with the account that holds your copy of linehound.
name: linehound

on:
  pull_request:
  # Pull requests start from the builds that the default branch has cached.
  push:
    branches: [main]

permissions:
  contents: read
  security-events: write

jobs:
  linehound:
    runs-on: ubuntu-24.04
    timeout-minutes: 25
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: OWNER/linehound@main
        with:
          budget: 5m
          deadline: 15m
