name: nsjoin sweep and nightly audit
on:
  schedule:
    - cron: 7,22,37,52 * * * * # the sweeps; a lapsed join or grant stays open until the next one
    - cron: 17 3 * * * # the sweeps, and then the audit
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash # with pipefail

# Each job has its own queue, so a preview that is slow to delete does not keep a lapsed join open.
jobs:
  # Ends the joins and grants that have lapsed in each environment's cluster. It needs no state, and takes no lock.
  lapsed:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        stack: [dev, staging, prod]
    environment: ${{ matrix.stack }}-sweep
    concurrency:
      group: nsjoin-lapsed-${{ matrix.stack }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/nsjoin
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - run: exec nsjoin pipeline sweep < /dev/null

  # Removes the previews that have expired.
  sweep:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    environment: previews
    concurrency: { group: nsjoin-sweep, cancel-in-progress: false }
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/nsjoin
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - env:
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          PGPASSWORD: ${{ secrets.PGPASSWORD }}
        run: |
          nsjoin expired --cluster --stacks > "$RUNNER_TEMP/expired"
          exec nsjoin pipeline sweep --only-previews < "$RUNNER_TEMP/expired"

  # Reads the cluster and no state. A finding, or a namespace that is still past its date, fails the job.
  audit:
    needs: [lapsed, sweep]
    if: ${{ !cancelled() && (github.event_name == 'workflow_dispatch' || github.event.schedule == '17 3 * * *') }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        stack: [dev, staging, prod]
    environment: ${{ matrix.stack }}-review
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/nsjoin
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - env:
          STACK: ${{ matrix.stack }}
        run: |
          status=0
          nsjoin expired --cluster || status=$?
          nsjoin audit --cluster --stack "$STACK" || status=$?
          exit "$status"
