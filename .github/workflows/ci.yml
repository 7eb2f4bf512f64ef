name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

# ./dev installs the Python packages and the CPU runtimes.
jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run

  kernels:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - run: >-
          ./dev run cases/ --shard ${{ matrix.shard }}/3 --no-github
          --json shard-${{ matrix.shard }}.json --html shard-${{ matrix.shard }}.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: shard-*
          overwrite: true

  gate:
    needs: kernels
    if: always() # GitHub counts a required job that was skipped as passed
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
      - run: ./dev merge shard-*.json --json results.json --junit junit.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: |
            results.json
            junit.xml
          overwrite: true
