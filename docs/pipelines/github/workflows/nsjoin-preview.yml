name: nsjoin preview
on:
  pull_request:
    types: [opened, reopened, synchronize]
  # Unlike pull_request, this fires for a pull request that has a conflict. GitHub blocks it in public repositories unless
  # an Actions policy allows it. Where it stays blocked, delete it and add closed to the types above.
  pull_request_target:
    types: [closed]

permissions:
  contents: read

defaults:
  run:
    shell: bash # with pipefail

# Closing waits for opening. Neither is cut short, which may leave a lock.
concurrency:
  group: nsjoin-preview-${{ github.event.number }}
  cancel-in-progress: false

jobs:
  open:
    if: >-
      github.event.action != 'closed' &&
      github.event.pull_request.head.repo.full_name == github.repository &&
      github.event.pull_request.user.login != 'dependabot[bot]'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    environment: previews
    outputs:
      stack: ${{ steps.name.outputs.stack }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/nsjoin
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - env:
          NUMBER: ${{ github.event.number }}
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          PGPASSWORD: ${{ secrets.PGPASSWORD }}
        run: exec nsjoin pipeline open -- "$NUMBER" > "$RUNNER_TEMP/stack"
      - id: name
        run: echo "stack=$(cat "$RUNNER_TEMP/stack")" >> "$GITHUB_OUTPUT"

  close:
    if: >-
      github.event.action == 'closed' &&
      github.event.pull_request.head.repo.full_name == github.repository &&
      github.event.pull_request.user.login != 'dependabot[bot]'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    environment: previews
    steps:
      # Never give this step another ref: the job holds secrets, and must not run the pull request's code.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false
      - uses: ./.github/actions/nsjoin
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - env:
          NUMBER: ${{ github.event.number }}
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          PGPASSWORD: ${{ secrets.PGPASSWORD }}
        run: exec nsjoin pipeline close -- "$NUMBER"
