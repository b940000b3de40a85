name: Set up nsjoin
description: Puts the project's nsjoin on PATH and, given a kubeconfig, adds Pulumi and the login
inputs:
  kubeconfig:
    description: The text of a kubeconfig that has the stack's context
    required: false
  offline:
    description: "true for a job that needs neither Pulumi nor a cluster"
    default: "false"
runs:
  using: composite
  steps:
    # No cache: a job with few rights could fill it for one with more.
    - uses: actions/setup-node@v4
      with:
        node-version: 24
    - shell: bash
      run: |
        npm ci --ignore-scripts
        echo "$PWD/node_modules/.bin" >> "$GITHUB_PATH"
    - if: inputs.offline != 'true'
      uses: pulumi/actions@v6
      with:
        pulumi-version: 3.277.0
    - if: inputs.offline != 'true'
      shell: bash
      env:
        TEXT: ${{ inputs.kubeconfig }}
      run: |
        umask 077
        printf '%s\n' "${TEXT:?The environment of this job has no KUBECONFIG secret}" > "$RUNNER_TEMP/kubeconfig"
        echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
