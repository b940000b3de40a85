config:
  kubernetes:context: dev-eu
  nsjoin:external: [payments, search]
  nsjoin:namespaces:
    "{{name}}":
      lifetime: short-lived
      ttl: 7d
      # project: previews # if a pipeline applies this as the identity of that project
      annotations: { example.com/branch: "{{branch}}" }
      joins: [payments, search]
