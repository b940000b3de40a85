name: nsjoin check
on: pull_request

permissions:
  contents: read

defaults:
  run:
    shell: bash # with pipefail

# Nothing here takes a lock, so a newer push may cancel it.
concurrency:
  group: nsjoin-check-${{ github.event.number }}
  cancel-in-progress: true

jobs:
  # Holds no secret, so it runs for forks too.
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    strategy:
      fail-fast: false
      matrix:
        stack: [dev, staging, prod]
    env:
      STACK: ${{ matrix.stack }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 2 # HEAD is the merge, and its first parent is the base
      - uses: ./.github/actions/nsjoin
        with:
          offline: true
      # To see which observed connections a change would cut, add a step here that fills flows/$STACK with recordings.
      - run: |
          status=0
          flows=()
          if [[ -d flows/$STACK ]]; then flows=(--flows "flows/$STACK"); fi
          : > "diff-$STACK.md"
          nsjoin check --stack "$STACK" || status=$?
          if (( status != 0 )); then printf '**nsjoin check fails for %s.** Its log says why.\n\n' "$STACK" > "diff-$STACK.md"; fi
          nsjoin diff --stack "$STACK" --base HEAD^1 --format markdown "${flows[@]}" >> "diff-$STACK.md" || status=$?
          if [[ ! -s diff-$STACK.md ]]; then echo "**There is no access diff for $STACK.** The log of nsjoin check says why." > "diff-$STACK.md"; fi
          cat "diff-$STACK.md" >> "$GITHUB_STEP_SUMMARY"
          exit "$status"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: diff-${{ matrix.stack }}
          path: diff-${{ matrix.stack }}.md
          overwrite: true

  # The one job that may write to the pull request runs none of its code. A change that fails needs its comment most.
  comment:
    needs: check
    if: >-
      !cancelled() &&
      github.event.pull_request.head.repo.full_name == github.repository &&
      github.event.pull_request.user.login != 'dependabot[bot]'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: diff-*
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.number }}
          RESULT: ${{ needs.check.result }}
        run: |
          shopt -s nullglob
          : > comment.md
          if [[ $RESULT != success ]]; then echo "**The nsjoin check run failed**, so a stack may be missing below." > comment.md; fi
          awk 'FNR == 1 { print "" } 1' diff-*.md < /dev/null >> comment.md
          if (( $(wc -c < comment.md) > 65000 )); then
            echo "The access diff is too long for a comment. It is in the summary of the nsjoin check run." > comment.md
          fi
          # Every workflow posts as the same bot, so a mark tells this one's comment from theirs.
          sed -i '1i <!-- nsjoin -->' comment.md
          id=$(gh api --paginate "repos/$GH_REPO/issues/$NUMBER/comments" --jq \
            '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- nsjoin -->"))) | .id')
          if [[ $id ]]; then
            gh api --silent --method PATCH "repos/$GH_REPO/issues/comments/${id%%$'\n'*}" --field body=@comment.md
          else
            gh api --silent --method POST "repos/$GH_REPO/issues/$NUMBER/comments" --field body=@comment.md
          fi

  preview:
    needs: check
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository &&
      github.event.pull_request.user.login != 'dependabot[bot]'
    runs-on: ubuntu-latest
    timeout-minutes: 30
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
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          PGPASSWORD: ${{ secrets.PGPASSWORD }}
        run: exec nsjoin pipeline preview --stack "$STACK"
