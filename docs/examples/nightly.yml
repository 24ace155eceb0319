# A night in four shards on GitHub Actions. Save it as .github/workflows/nightly.yml.
name: nightly
on:
  schedule:
    - cron: "0 1 * * *"
concurrency: nightly
jobs:
  soak:
    runs-on: ubuntu-latest
    container: debian:12
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: nights.sqlite
          key: nights-${{ github.run_id }}
          restore-keys: nights-
      - run: ./dev run nightly --budget 4h --history nights.sqlite --shard ${{ matrix.shard }}/4 --out shard
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: shard
  merge:
    needs: soak
    if: always()
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - uses: actions/cache/restore@v4
        with:
          path: nights.sqlite
          key: nights-${{ github.run_id }}
          restore-keys: nights-
      - run: ./dev run report shards/* --history nights.sqlite --out night
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: nights.sqlite
          key: nights-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: night
          path: night
