name: nsjoin up
on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash # with pipefail

# Each environment has its own queue, so a commit that waits for approval in prod holds up no other environment.
# No job is cut short, which may leave a lock.
jobs:
  dev:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: dev
    concurrency: { group: nsjoin-up-dev, cancel-in-progress: false }
    env:
      STACK: dev
    steps: &up
      - name: Refuse to apply an old commit
        env:
          ATTEMPT: ${{ github.run_attempt }}
        run: |
          if [[ $ATTEMPT != 1 ]]; then
            echo "A re-run would apply its own commit, and undo any since. Start this workflow afresh on main." >&2
            exit 1
          fi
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
        run: exec nsjoin pipeline up --stack "$STACK"

  staging:
    needs: dev
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: staging
    concurrency: { group: nsjoin-up-staging, cancel-in-progress: false }
    env:
      STACK: staging
    steps: *up

  prod:
    needs: staging
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: prod
    concurrency: { group: nsjoin-up-prod, cancel-in-progress: false }
    env:
      STACK: prod
    steps: *up
