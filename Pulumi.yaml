name: nsjoin
description: Kubernetes namespaces, their default network policies and the joins between them
runtime:
  name: nodejs
  options:
    typescript: false # Node runs the TypeScript itself
main: src/program.ts
stackConfigDir: stacks
options:
  refresh: always # so that a preview shows what was deleted or edited by hand
plugins:
  providers:
    - name: nsjoin
      path: src/pulumi/provider
